"""A candidate model against the current one: on known events, on growing faults, and sensor by sensor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.history import label_of
from somwatch.detection.model import Model
from somwatch.detection.teaching import fault_shown
from somwatch.detection.verdicts import PROCESS, Verdicts
from somwatch.errors import InputError
from somwatch.recordings.names import match_names, plain_name
from somwatch.recordings.notes import counted, listed, quoted
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.reports.episodes import by_asset, runs
from somwatch.reports.naming import standing_name

# Two trainings on different weeks of one plant mostly differ by less than these.
NOTABLE_SHARE = 0.15  # of an event's readings in alarm, or of a fault's growth
NOTABLE_FALSE_ALARMS = 0.02  # of all normal readings. Each model has seen only some of them
NOTABLE_FACTOR = 1.5  # of a sensor's smallest change

GROWTH_ROWS = 400  # over which a fault is grown from nothing to its taught size
GROWTHS = 6  # of each fault, at most

_ORDER = ("worse", "better", "same")


@dataclass(frozen=True)
class ReplayFigures:
    """What one model made of one event.

    Attributes:
        named: The alarm that stood longest, or `normal` for none.
        in_alarm: The share of the event's readings during which one stood.
    """

    named: str
    right: bool
    in_alarm: float


@dataclass(frozen=True)
class KnownEvent:
    """A stretch of readings with one label, `normal` included. `start` is in seconds since the epoch."""

    source: str
    label: str
    rows: int
    start: float | None
    current: ReplayFigures
    candidate: ReplayFigures
    change: str  # better, worse or same


@dataclass(frozen=True)
class EarlyWarning:
    """The share of a fault's growth during which each model has an alarm. More is earlier."""

    fault: str
    current: float
    candidate: float
    change: str


@dataclass(frozen=True)
class SmallestChange:
    """The lasting offset of a sensor that each model notices. None where it raises no process alarm."""

    sensor: str
    unit: str
    current: float | None
    candidate: float | None
    change: str


@dataclass(frozen=True)
class ModelComparison:
    """Two models side by side. In each list, what got worse comes first, then what got better.

    Attributes:
        better: How many events did; `worse` likewise.
        losses: Each way in which the candidate is notably worse, in a sentence. Look at these first.
    """

    events: tuple[KnownEvent, ...]
    current_right: int
    candidate_right: int
    better: int
    worse: int
    new_faults: tuple[str, ...]
    lost_faults: tuple[str, ...]
    early_warnings: tuple[EarlyWarning, ...]
    smallest_changes: tuple[SmallestChange, ...]
    losses: tuple[str, ...]
    summary: str


def compare(current: Model, candidate: Model, extra: Sequence[Recording] = ()) -> ModelComparison:
    """Replay the excerpts kept in both models, and any `extra` labelled recordings, through each of them.

    The models learned from these events, so this shows what a change breaks or mends. It does not
    estimate accuracy on new history, which is a backtest's job.
    """
    if not match_names(current.sensors, candidate.sensors):
        raise InputError("The two models have no sensor in common, so they cannot be compared.")
    # The later copy wins, so that an episode taught anew is judged by its new label.
    recordings = {_key(each): each for each in (*current.examples, *candidate.examples, *extra)}
    learned = set(map(_key, candidate.examples)).difference(map(_key, (*current.examples, *extra)))
    replayed = [
        found
        for key, recording in recordings.items()
        for _, readings in by_asset(recording)
        for found in _known_events(readings, current, candidate, key in learned)
    ]
    events = sorted((event for event, _ in replayed), key=_rank)
    warnings = sorted(_early_warnings(current, candidate), key=_rank)
    changes = sorted(_smallest_changes(current, candidate), key=_rank)
    lost_faults = _lacking(current.faults, candidate.faults)
    losses = [f"It does not know {listed(lost_faults)}."] * bool(lost_faults)
    losses += _dropped(current, candidate)
    losses += dict.fromkeys(loss for _, loss in replayed if loss)
    losses += _losses(events, warnings, changes)

    current_right = sum(event.current.right for event in events)
    candidate_right = sum(event.candidate.right for event in events)
    worse = sum(event.change == "worse" for event in events)
    verdict = f"{worse or 'None'} {'get' if worse > 1 else 'gets'} worse."
    if losses:
        verdict = f"It is worse in {counted(len(losses), 'way')}."
    return ModelComparison(
        events=tuple(events),
        current_right=current_right,
        candidate_right=candidate_right,
        better=sum(event.change == "better" for event in events),
        worse=worse,
        new_faults=_lacking(candidate.faults, current.faults),
        lost_faults=lost_faults,
        early_warnings=tuple(warnings),
        smallest_changes=tuple(changes),
        losses=tuple(losses),
        summary=f"The candidate gets {candidate_right} of {len(events)} known events right, the current "
        f"model {current_right}. {verdict}",
    )


def _dropped(current: Model, candidate: Model) -> Iterator[str]:
    """What the engineer gave the current model, and a training without its settings or files would lose."""
    before, after = current.tags, candidate.tags
    if before and not after:
        yield "It has no pattern or table of tags, so readings that are sent as tags would be discarded."
    elif before.pattern and before.pattern != after.pattern:
        yield f"It lacks the tag pattern {quoted(before.pattern)}, so such tags may be discarded."
    elif unmapped := [tag for *_, tag in before.lines() if not after.targets(tag)]:
        yield f"It does not map these tags, whose readings would be discarded: {listed(unmapped)}."
    spelled = match_names(candidate.sensors, current.sensors)
    if loosened := [
        sensor
        for sensor, own in current.settings.sensors.items()
        if not own.limits_kept_by(candidate.settings.of(spelled.get(sensor, sensor)))
    ]:
        yield f"It drops or widens the hard limits of {listed(loosened)}."
    if current.settings.run_condition and not candidate.settings.run_condition:
        yield "It has no run condition, so a stop may raise an alarm."
    with_offsets = [asset for asset, own in current.baselines.items() if own.offset.any()]
    if without := [asset for asset in with_offsets if asset not in candidate.baselines]:
        yield f"It has no baseline for {listed(without)}."


def _key(recording: Recording) -> bytes:
    return blake2b(recording.values.astype("float32").tobytes()).digest()


def _rank(compared: KnownEvent | EarlyWarning | SmallestChange) -> int:
    return _ORDER.index(compared.change)


def _change(gain: float, notable: float) -> str:
    return "better" if gain > notable else "worse" if gain < -notable else "same"


def _lacking(faults: Sequence[str], others: Sequence[str]) -> tuple[str, ...]:
    known = set(map(plain_name, others))
    return tuple(fault for fault in faults if plain_name(fault) not in known)


def _in_alarm(verdicts: Verdicts) -> float:
    return float(np.mean(verdicts.alarms & PROCESS > 0))


def _known_events(
    readings: Recording, current: Model, candidate: Model, newly_learned: bool
) -> Iterator[tuple[KnownEvent, str]]:
    """Each event, with a sentence if detection or naming is lost."""
    assert readings.labels is not None
    scored = current.score(readings), candidate.score(readings)
    for rows in runs(readings.labels):
        if not (label := str(readings.labels[rows.start])):
            continue
        before, after = (_outcome(verdicts.take(rows), label) for verdicts in scored)
        change, loss = _change(after.right - before.right, 0), ""
        # A wrong label must not vouch for itself.
        if newly_learned and label == NORMAL and (fault := fault_shown(scored[0].take(rows))):
            change, loss = "worse", f"It has learned as normal what the current model calls {fault}."
        elif label != NORMAL and after.in_alarm < before.in_alarm - NOTABLE_SHARE:
            change, loss = "worse", f"It misses known readings of {label}."
        elif label != NORMAL and change == "worse":
            loss = f"It calls a known case of {label} {after.named}."
        start = None if readings.times is None else float(readings.times[rows.start])
        yield KnownEvent(readings.name, label, rows.stop - rows.start, start, before, after, change), loss


def _outcome(verdicts: Verdicts, label: str) -> ReplayFigures:
    named = standing_name(verdicts, slice(None))
    return ReplayFigures(named, plain_name(named) == plain_name(label), _in_alarm(verdicts))


def _early_warnings(current: Model, candidate: Model) -> Iterator[EarlyWarning]:
    """A model keeps only developed faults whole, so the way to each is made up. The worst case counts."""
    examples = current.examples
    healthy = [example for example in examples if label_of(example) == NORMAL]
    centres = np.array([_mean(example.values) for example in healthy])

    def grown(example: Recording) -> Recording:
        """The normal readings that are most like a fault's, moved steadily from their mean to its own."""
        goal = _mean(example.values[example.labels == label_of(example)])
        distances = np.nansum(((centres - goal) / current.basis.profile.scale) ** 2, axis=1)
        nearest = healthy[int(distances.argmin())]
        values = np.pad(nearest.values, ((0, GROWTH_ROWS), (0, 0)), mode="reflect")[:GROWTH_ROWS]
        values += np.outer(np.linspace(0, 1, GROWTH_ROWS), goal - _mean(values))
        assets = None if nearest.assets is None else nearest.assets[:1].repeat(GROWTH_ROWS)
        return replace(nearest, values=values, times=None, labels=None, assets=assets)

    for fault in (fault.name for fault in current.summary.faults if fault.drifts):
        own = [example for example in examples if label_of(example) == fault]
        growths = map(grown, own[:: -(-len(own) // GROWTHS)])
        shares = [(_in_alarm(current.score(each)), _in_alarm(candidate.score(each))) for each in growths]
        before, after = min(shares, key=lambda pair: pair[1] - pair[0])
        yield EarlyWarning(fault, before, after, _change(after - before, NOTABLE_SHARE))


def _mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.ma.masked_invalid(values).mean(axis=0).filled(np.nan))


def _smallest_changes(current: Model, candidate: Model) -> Iterator[SmallestChange]:
    spelled = match_names(candidate.sensors, current.sensors)
    added = [sensor for sensor in candidate.sensors if sensor not in spelled.values()]
    for sensor in (*current.sensors, *added):
        before = current.smallest_change.get(sensor)
        after = candidate.smallest_change.get(spelled.get(sensor, sensor))
        was, now = (np.inf if change is None else change for change in (before, after))
        change = "worse" if now > NOTABLE_FACTOR * was else "better" if was > NOTABLE_FACTOR * now else "same"
        unit = current.units.get(sensor) or candidate.units.get(sensor, "")
        yield SmallestChange(sensor, unit, before, after, change)


def _losses(
    events: Sequence[KnownEvent], warnings: Sequence[EarlyWarning], changes: Sequence[SmallestChange]
) -> Iterator[str]:
    normal = [event for event in events if event.label == NORMAL]
    shares = [(event.current.in_alarm, event.candidate.in_alarm) for event in normal]
    before, after = np.average(shares, axis=0, weights=[event.rows for event in normal])
    if after > before + NOTABLE_FALSE_ALARMS:
        yield f"It is in alarm for {after:.0%} of the known normal readings, not {before:.0%}."
    for warning in warnings:
        if warning.change == "worse":
            yield (
                f"It warns of {warning.fault} later: during {warning.candidate:.0%} of the fault's growth, "
                f"not {warning.current:.0%}."
            )
    worse = [change for change in changes if change.change == "worse"]
    if duller := [change.sensor for change in worse if change.candidate is not None]:
        yield f"It needs a larger change to notice {listed(duller)}."
    if dropped := [change.sensor for change in worse if change.candidate is None]:
        yield f"It raises no process alarm for {listed(dropped)}."
