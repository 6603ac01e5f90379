"""Switches with words of their own, such as Auto and Manual: the same 0 and 1 in every recording."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from somwatch.errors import InputError
from somwatch.recordings.headings import marks_faults
from somwatch.recordings.names import as_known, match_names
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.values import States, two_states


def learn_states(recordings: Sequence[Recording], options: ReadOptions) -> dict[str, States]:
    """By sensor, the two words that it has in all the recordings together."""
    texts: dict[str, Counter[str]] = {}
    for recording in recordings:
        for name, counts in recording.words.items():
            if not (marks_faults(name, or_states=True) and NORMAL in map(str.lower, counts)):
                sensor = next((target.sensor for target in options.tags.targets(name)), name)
                texts.setdefault(as_known(sensor, texts), Counter()).update(counts)
    return {sensor: states for sensor, counts in texts.items() if (states := two_states(counts))}


def with_states(recording: Recording, states: dict[str, States]) -> Recording:
    """A recording that was read with these words, saying so."""
    own = {name: states[sensor] for sensor, name in match_names(recording.sensors, list(states)).items()}
    notes = (f"In {quoted(name)}, {listed(words)} were read as 0 and 1." for name, words in own.items())
    return replace(recording, states=own, notes=(*recording.notes, *notes))


def shared_states(recordings: Sequence[Recording], sensors: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The words for a model of these recordings to keep."""
    found: dict[str, tuple[str, str]] = {}
    for recording in recordings:
        for sensor, name in match_names(list(recording.states), sensors).items():
            zero, one = recording.states[name]
            if found.setdefault(sensor, (zero, one)) != (zero, one):
                raise InputError(
                    f"{quoted(sensor)} has the states {listed([zero, one])} in {recording.name}, and "
                    f"{listed(found[sensor])} elsewhere. Read the files together, with as_recordings."
                )
    return found
