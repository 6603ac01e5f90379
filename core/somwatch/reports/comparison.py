"""A candidate model against the current one, on the events that either of them knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

from somwatch.detection.model import Model
from somwatch.detection.verdicts import Verdicts
from somwatch.errors import InputError
from somwatch.recordings.recording import Recording
from somwatch.reports.episodes import by_asset, runs
from somwatch.reports.naming import standing_name

_ORDER = ("worse", "better", "same")


@dataclass(frozen=True)
class Outcome:
    """What one model made of one event: the alarm that stood longest, or `normal` for none."""

    named: str
    right: bool


@dataclass(frozen=True)
class KnownEvent:
    """A stretch of readings with one label, `normal` included. `start` is in seconds since the epoch."""

    source: str
    label: str
    rows: int
    start: float | None
    current: Outcome
    candidate: Outcome
    change: str  # better, worse or same


@dataclass(frozen=True)
class ModelComparison:
    """Two models side by side. Events that got worse come first, then those that got better."""

    events: tuple[KnownEvent, ...]
    current_right: int
    candidate_right: int
    better: int
    worse: int
    new_faults: tuple[str, ...]
    lost_faults: tuple[str, ...]
    summary: str


def compare(current: Model, candidate: Model, extra: Sequence[Recording] = ()) -> ModelComparison:
    """Replay the excerpts kept in both models, and any `extra` labelled recordings, through each of them.

    The models learned from these events, so this shows what a change breaks or mends. It does not
    estimate accuracy on new history, which is a backtest's job.
    """
    if not set(current.sensors) & set(candidate.sensors):
        raise InputError("The two models have no sensor in common, so they cannot be compared.")
    recordings: dict[bytes, Recording] = {}
    for recording in (*current.examples, *candidate.examples, *extra):
        # The later copy wins, so that an episode taught anew is judged by its new label.
        recordings[blake2b(recording.values.astype("float32").tobytes()).digest()] = recording
    events = [
        event
        for recording in recordings.values()
        for _, readings in by_asset(recording)
        for event in _known_events(readings, current.score(readings), candidate.score(readings))
    ]
    events.sort(key=lambda event: _ORDER.index(event.change))
    current_right = sum(event.current.right for event in events)
    candidate_right = sum(event.candidate.right for event in events)
    worse = sum(event.change == "worse" for event in events)
    return ModelComparison(
        events=tuple(events),
        current_right=current_right,
        candidate_right=candidate_right,
        better=sum(event.change == "better" for event in events),
        worse=worse,
        new_faults=tuple(fault for fault in candidate.faults if fault not in current.faults),
        lost_faults=tuple(fault for fault in current.faults if fault not in candidate.faults),
        summary=f"The candidate gets {candidate_right} of {len(events)} known events right, the current "
        f"model {current_right}. {worse or 'None'} {'get' if worse > 1 else 'gets'} worse.",
    )


def _known_events(readings: Recording, current: Verdicts, candidate: Verdicts) -> list[KnownEvent]:
    assert readings.labels is not None
    events = []
    for rows in runs(readings.labels):
        if label := str(readings.labels[rows.start]):
            names = standing_name(current, rows), standing_name(candidate, rows)
            before, after = (Outcome(name, name == label) for name in names)
            change = "same" if before.right == after.right else "better" if after.right else "worse"
            start = None if readings.times is None else float(readings.times[rows.start])
            events.append(
                KnownEvent(readings.name, label, rows.stop - rows.start, start, before, after, change)
            )
    return events
