"""Switches with words of their own, such as Auto and Manual: the same numbers in every recording."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from somwatch.errors import InputError
from somwatch.recordings.headings import keeps_books, marks_faults, names_states
from somwatch.recordings.labels import says_healthy
from somwatch.recordings.names import as_known, match_names
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording
from somwatch.values import SWITCH_WORDS, States, own_states

_OF_A_MACHINE = re.compile(rf"\b(?:{'|'.join(SWITCH_WORDS)}|auto|hand|manual|idle|stand ?by|run|stop)\b")


def learn_states(recordings: Sequence[Recording], options: ReadOptions) -> dict[str, States]:
    """By sensor, the words that it has in all the recordings together."""
    texts: dict[str, Counter[str]] = {}
    for recording in recordings:
        for name, counts in recording.words.items():
            sensor = next((target.sensor for target in options.tags.targets(name)), name)
            texts.setdefault(as_known(sensor, texts), Counter()).update(counts)
    return {sensor: states for sensor, counts in texts.items() if (states := states_of(sensor, counts))}


def states_of(name: str, texts: Mapping[str, int]) -> States:
    """A column's own words, unless they may be labels, or names of people, batches or machines.

    A model would learn the answers from the first, and take each new name for a failed sensor. Most columns
    of more than two words are such, so there the name or a word must show that they are a machine's states.
    """
    words = own_states(texts)
    if len(words) <= 2:
        labels = marks_faults(name, or_states=True) and says_healthy(texts)
        return () if labels or keeps_books(name) else words
    shown = names_states(name) or any(map(_OF_A_MACHINE.search, words))
    return words if shown and not (keeps_books(name) or marks_faults(name) or says_healthy(texts)) else ()


def with_states(recording: Recording, states: dict[str, States]) -> Recording:
    """A recording that was read with these words, saying so."""
    own = {name: states[sensor] for sensor, name in match_names(recording.sensors, list(states)).items()}
    notes = (
        f"In {quoted(name)}, {listed(words, len(words))} were read as "
        f"0 {'to' if words[2:] else 'and'} {len(words) - 1}."
        for name, words in own.items()
    )
    return replace(recording, states=own, notes=(*recording.notes, *notes))


def shared_states(recordings: Sequence[Recording], sensors: Sequence[str]) -> dict[str, States]:
    """The words for a model of these recordings to keep."""
    found: dict[str, States] = {}
    for recording in recordings:
        for sensor, name in match_names(list(recording.states), sensors).items():
            words = recording.states[name]
            if found.setdefault(sensor, words) != words:
                raise InputError(
                    f"{quoted(sensor)} has the states {listed(words)} in {recording.name}, and "
                    f"{listed(found[sensor])} elsewhere. Read the files together, with as_recordings."
                )
    return found
