"""From recordings to what training uses: normal runs, and a bounded set of examples of each fault."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.arrays import Doubles, Flags, Slots
from somwatch.detection.matching import Numbering, align, union_of_sensors
from somwatch.detection.state import Sizes, StateLayout
from somwatch.detection.timing.order import Ordered
from somwatch.detection.timing.run_condition import Alternatives, running
from somwatch.detection.timing.sampling import Sampling, learn_sampling
from somwatch.detection.timing.timeline import follow_time
from somwatch.detection.verdicts import Reason
from somwatch.errors import InputError
from somwatch.recordings.habits import stretches
from somwatch.recordings.recording import DEFAULT_ASSET, NORMAL, Recording
from somwatch.som.compiled import Trusted

MOST_SENSORS = 1000
MOST_FAULTS = 100
NORMAL_CELLS = 15_000_000  # values of normal history that are learned from; more adds nothing but time
KEPT_CELLS = 250_000  # values kept in the model as examples of each fault, and twice that of normal
KEPT_ROWS = (800, 3000)  # but no fewer and no more rows than this
PIECE_ROWS = 500  # long stretches are sampled in unbroken pieces of this length
LEAD_ROWS = 40  # rows kept before a fault, so that its onset can be replayed
LEAD_UP_POINTS = 64  # a lead-up is kept as this many block means
MOST_LEAD_UPS = 100


@dataclass(frozen=True)
class Excerpts:
    """The excerpts that a model keeps, from which its map can be trained again.

    Attributes:
        examples: Unbroken runs: all normal, or a fault and the rows just before it.
        lead_ups: Block means of the unlabelled rows that led up to a fault, labelled with that fault,
            and timed in seconds from the first of those rows.
    """

    examples: tuple[Recording, ...]
    lead_ups: tuple[Recording, ...]

    @property
    def faults(self) -> tuple[str, ...]:
        return tuple(sorted({label_of(example) for example in self.examples} - {NORMAL}))

    def of(self, label: str) -> list[Recording]:
        return [example for example in self.examples if label_of(example) == label]

    def plus(self, other: "Excerpts") -> "Excerpts":
        return Excerpts(self.examples + other.examples, self.lead_ups + other.lead_ups)


class History(NamedTuple):
    sensors: tuple[str, ...]
    sampling: Sampling
    normal: list[Recording]  # unbroken runs
    faulty: Excerpts
    rows: dict[str, int]  # by label, in the whole history
    notes: list[str]

    def excerpts(self) -> Excerpts:
        """What a model keeps."""
        runs = [_Stretch(run, NORMAL, np.arange(len(run)), np.arange(0), 0) for run in self.normal]
        return self.faulty.plus(Excerpts(tuple(_excerpts(runs, 2 * _kept_rows(len(self.sensors)))), ()))

    def without(self, unwanted: Flags) -> "History":
        """The history with some of its normal rows, counted end to end, left out."""
        runs = []
        for run, left_out in zip(
            self.normal, np.split(unwanted, np.cumsum(list(map(len, self.normal)))), strict=False
        ):
            runs += [_part(run, np.arange(*ends), NORMAL) for ends in zip(*stretches(~left_out), strict=True)]
        return self._replace(normal=runs, rows=self.rows | {NORMAL: self.rows[NORMAL] - int(unwanted.sum())})


class _Stretch(NamedTuple):
    """Successive rows of one asset with one label, and the rows of the same run before them."""

    source: Recording
    label: str
    rows: Slots
    lead: Slots
    unlabelled: int  # how many of the last rows of `lead` have no label


def label_of(example: Recording) -> str:
    """What an excerpt is an example of: the label that it ends with."""
    return NORMAL if example.labels is None else str(example.labels[-1])


def asset_of(run: Recording) -> str:
    return DEFAULT_ASSET if run.assets is None else str(run.assets[0])


def end_to_end(runs: Sequence[Recording], sensors: int) -> tuple[Doubles, Flags, NDArray[np.object_]]:
    """The values of runs in one array, where each begins, and their labels."""
    values = np.ascontiguousarray(np.concatenate([np.empty((0, sensors)), *(run.values for run in runs)]))
    starts = np.zeros(len(values), dtype=np.bool_)
    starts[np.cumsum([0, *map(len, runs)])[:-1]] = True
    return values, starts, np.concatenate([np.empty(0, dtype=object), *map(_labels, runs)])


def gather(
    recordings: Sequence[Recording],
    condition: Alternatives,
    grace_s: float | None,
    like: tuple[tuple[str, ...], Sampling] | None = None,
) -> History:
    """Cut recordings into runs and choose what to learn from. `like` gives an existing model's terms."""
    sensors = like[0] if like else union_of_sensors(recordings)
    if len(sensors) > MOST_SENSORS:
        raise InputError(f"There are {len(sensors)} sensors; a model takes at most {MOST_SENSORS}.")
    aligned = [_in_order(align(recording, sensors)) for recording in recordings]
    notes = [note for recording in aligned for note in recording.notes]
    sampling = like[1] if like else _sampling(aligned, condition, grace_s)
    by_label: dict[str, list[_Stretch]] = {NORMAL: []}
    for recording in aligned:
        for stretch in _stretches(recording, sampling, condition, notes):
            by_label.setdefault(stretch.label, []).append(stretch)
    if len(by_label) > MOST_FAULTS + 1:
        raise InputError(f"The labels name {len(by_label) - 1} faults; a model takes at most {MOST_FAULTS}.")
    if "unknown" in map(str.casefold, by_label):
        raise InputError(
            "The label 'unknown' is kept for untaught faults. Rename it, or leave those labels empty."
        )

    rows = {label: sum(len(each.rows) for each in found) for label, found in by_label.items()}
    normal = _excerpts(by_label[NORMAL], min(200_000, NORMAL_CELLS // len(sensors)))
    if (used := sum(map(len, normal))) < rows[NORMAL]:
        notes.append(
            f"Normal was learned from {used:,} of its {rows[NORMAL]:,} rows, spread evenly over time."
        )
    examples, lead_ups = [], []
    for label, found in sorted(by_label.items()):
        if label != NORMAL:
            examples += _excerpts(found, _kept_rows(len(sensors)))
            led_up = [each for each in found if each.unlabelled >= 12]
            lead_ups += [
                _lead_up(led_up[k], sampling.period) for k in spread_evenly(len(led_up), MOST_LEAD_UPS)
            ]
    return History(sensors, sampling, normal, Excerpts(tuple(examples), tuple(lead_ups)), rows, notes)


def follows_on(runs: Sequence[Recording]) -> Flags:
    """(rows,) end to end: true where a run begins that is the same asset's as the one before, and later."""
    follows = np.zeros(sum(map(len, runs)), dtype=np.bool_)
    for start, (before, run) in zip(np.cumsum(list(map(len, runs))), pairwise(runs), strict=False):
        later = before.times is not None and run.times is not None and run.times[0] > before.times[-1]
        follows[start] = later and asset_of(run) == asset_of(before)
    return follows


def _kept_rows(sensors: int) -> int:
    return int(np.clip(KEPT_CELLS // sensors, *KEPT_ROWS))


def _labels(recording: Recording) -> NDArray[np.object_]:
    return np.full(len(recording), NORMAL, dtype=object) if recording.labels is None else recording.labels


def _steps(recording: Recording) -> Doubles:
    if recording.times is None:
        return np.empty(0)
    slots = Numbering().slots(recording)
    order = np.argsort(slots, kind="stable")
    return np.asarray(np.diff(recording.times[order])[np.diff(slots[order]) == 0])


def _run_lengths(recording: Recording, condition: Alternatives) -> Slots:
    order = np.argsort(Numbering().slots(recording), kind="stable")
    runs = running(condition, recording.sensors, recording.values)[order]
    starts, stops = stretches(runs[runs >= 0] > 0)
    return np.repeat(stops - starts, stops - starts)  # by row, so that a flickering condition counts little


def _sampling(recordings: Sequence[Recording], condition: Alternatives, grace_s: float | None) -> Sampling:
    runs = [_run_lengths(each, condition) for each in recordings if condition]
    steps = np.concatenate(list(map(_steps, recordings)))
    return learn_sampling(steps, np.concatenate([np.empty(0, np.int64), *runs]), grace_s)


def _in_order(recording: Recording) -> Recording:
    """The recording sorted by time if it is jumbled, rather than holding a few late rows."""
    steps = _steps(recording)
    if recording.times is None or np.count_nonzero(steps < 0) <= 0.1 * len(steps):
        return recording
    in_order = recording.take(np.argsort(recording.times, kind="stable"))
    return replace(in_order, notes=(*recording.notes, f"{recording.name} was sorted by time."))


def _stretches(
    recording: Recording, sampling: Sampling, condition: Alternatives, notes: list[str]
) -> Iterator[_Stretch]:
    slots = Numbering().slots(recording)
    times = np.full(len(recording), np.nan) if recording.times is None else recording.times
    layout = StateLayout.of(Sizes(0, 0, 0))
    states = layout.lines(layout.new(slots.max(initial=0) + 1))
    lines, reason, starts, _, periods, _ = follow_time(
        sampling,
        condition,
        recording.sensors,
        states,
        layout.offsets,
        slots,
        times,
        recording.values,
        Trusted(),
        Ordered.new(len(times)),
    )
    starts |= (periods < 0) | (periods * sampling.period > sampling.gap)  # no lags can be learned from these
    for why, count in zip(*np.unique(reason[reason > 0], return_counts=True), strict=True):
        why_not = Reason(why).name.lower().replace("_", " ")
        notes.append(f"{recording.name}: {count:,} rows were not learned from: {why_not}.")
    order = np.argsort(lines, kind="stable")
    order = order[reason[order] == 0]
    labels = _labels(recording)
    for run in np.split(order, np.flatnonzero(starts[order])[1:]) if len(order) else ():
        named = labels[run]
        cuts = [0, *(np.flatnonzero(named[1:] != named[:-1]) + 1).tolist(), len(run)]
        lead_from = unlabelled_from = 0
        for start, stop in pairwise(cuts):
            if label := str(named[start]):
                if label != NORMAL and label.strip().casefold() == NORMAL:
                    raise InputError(f"{recording.name} has the label {label!r}: write it as {NORMAL!r}.")
                yield _Stretch(
                    recording, label, run[start:stop], run[lead_from:start], start - unlabelled_from
                )
                unlabelled_from = stop
                lead_from = start if label == NORMAL else stop


def spread_evenly(count: int, most: int) -> list[int]:
    """No more than `most` of `count` places, evenly apart from the first to the last."""
    return list(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _excerpts(found: list[_Stretch], budget: int) -> list[Recording]:
    """Unbroken runs of about `budget` labelled rows in all, spread evenly over the stretches."""
    if not (total := sum(len(stretch.rows) for stretch in found)):
        return []
    assets = len({asset_of(_part(each.source, each.rows[:1], "")) for each in found})  # each gets a piece
    length = total if total <= budget else min(PIECE_ROWS, budget // 8, max(budget // assets, 30))
    pieces = [(stretch, start) for stretch in found for start in range(0, len(stretch.rows), length)]
    excerpts = []
    for chosen in spread_evenly(len(pieces), max(1, len(pieces) * budget // max(total, 1))):
        (source, label, rows, lead, _), start = pieces[chosen]
        rows = rows[start : start + length]
        if label != NORMAL and start == 0:
            rows = np.concatenate([lead[-LEAD_ROWS:], rows])
        excerpts.append(_part(source, rows, label))
    return excerpts


def _part(source: Recording, rows: Slots, name: str) -> Recording:
    times = None if source.times is None else source.times[rows]
    assets = None if source.assets is None else source.assets[rows]
    labels = np.full(len(rows), NORMAL, dtype=object) if source.labels is None else source.labels[rows]
    return Recording(source.sensors, source.values[rows], times, labels, assets, name)


def _lead_up(stretch: _Stretch, period: float) -> Recording:
    source = stretch.source
    blocks = np.array_split(stretch.lead[-stretch.unlabelled :], min(stretch.unlabelled, LEAD_UP_POINTS))
    means = [np.ma.masked_invalid(source.values[block]).mean(axis=0).filled(np.nan) for block in blocks]
    labels = np.full(len(blocks), stretch.label, dtype=object)
    times = period * np.cumsum([len(block) for block in blocks])
    return replace(
        source, values=np.array(means), times=times, labels=labels, assets=None, name=stretch.label
    )


def time_spans(recordings: Sequence[Recording], gap: float) -> tuple[tuple[float, float], ...]:
    """The periods that recordings cover, split at the hundred longest gaps."""
    times = np.unique(np.concatenate([[], *(each.times for each in recordings if each.times is not None)]))
    steps = np.diff(times[np.isfinite(times)])
    longest = np.sort(steps)[-100] if len(steps) >= 100 else 0
    starts, stops = stretches(steps <= max(gap, longest))
    return tuple(zip(times[starts].tolist(), times[stops].tolist(), strict=True))
