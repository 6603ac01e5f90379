"""An asset's state, declared as named fields. Offsets, sizes and the format key all derive from them.

A state is two lines of numbers, so that a fleet's states are one array: one for live readings, and one for
those from an earlier time. Each step of the detector has a part of a line, and is given the offsets of its
fields: `state[at.held + sensor]`. A new state is all zeros, apart from the part that names its model.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import NDArray

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Slots
from somwatch.detection.intrinsics import prefetch
from somwatch.som.compiled import routine

LIVE, PAST, LINES = range(3)
_CACHE_LINE = 64  # bytes

# A field's annotation gives its shape, in numbers or in the names of `Sizes`.
Number = Annotated[int, ()]
PerSensor = Annotated[int, ("sensors",)]
PerFault = Annotated[int, ("faults",)]
PerBlock = Annotated[int, (p.TREND_BLOCKS,)]
PerMark = Annotated[int, (p.MARK_LEVELS * p.MARKS_PER_LEVEL,)]
PerEvent = Annotated[int, (p.EVENTS_KEPT,)]
PerCandidate = Annotated[int, (p.CANDIDATES,)]
PerCandidateAndSensor = Annotated[int, (p.CANDIDATES, "sensors")]
PerLagAndSensor = Annotated[int, (p.LAGS, "sensors")]
Part = tuple[int, int]  # where a step's fields begin in the line, and how many numbers they take


class Sizes(NamedTuple):
    sensors: int
    faults: int
    charts: int

    @property
    def columns(self) -> int:
        """Of a control chart: one for each sensor, and T² has two."""
        return max(self.sensors, 2)


class ModelAt(NamedTuple):
    """Comes first, since its sizes give the layout of the rest."""

    part: Part
    sensors: Number
    faults: Number
    charts: Number
    sensor_keys: PerSensor
    fault_keys: PerFault
    chart_keys: Annotated[int, ("charts",)]
    centre: PerSensor  # and scale, of the scaled values in other parts
    scale: PerSensor


class OrderAt(NamedTuple):
    part: Part
    started: Number
    time: Number  # of the line's last reading
    elapsed: Number  # seconds that only rise
    last_step: Number  # seconds between readings
    older_step: Number
    interval: Number  # the median of the last three
    before_gap: Number  # the time before the last reading, if that may have a wrong date
    wrong_date: Number  # the last that was taken for one
    previous: Number  # the time of the last reading from an earlier time
    run: Number  # past readings in order since the last live one
    run_from: Number  # the time of the first of those
    allowance: Number  # readings that are skipped if they follow on, since one before them met its mark
    marked: Number  # readings that were not sent before
    mark_times: PerMark
    mark_hashes: PerMark


class StopAt(NamedTuple):
    part: Part
    phase: Number
    unsure: Number  # readings in a row that left the run condition open
    judge_from: Number  # the elapsed time at which the start-up ends


class AlarmAt(NamedTuple):
    part: Part
    kind: Number  # of the standing process alarm; 0 for none
    fault: Number
    fault_key: Number  # of that fault's name, by which another model finds it
    on_delay: Number  # the share of it that has passed
    off_delay: Number  # calm readings in a row
    next_kind: Number
    next_fault: Number
    next_rows: Number  # readings in a row that would rename the alarm so
    blind: Number  # readings in a row with no usable sensor
    conditions: Number  # the last mask
    score: Number  # its EWMA
    culprit: Number  # the sensor that last showed the fault by itself; -1 for none
    joined: Number  # whether it came on top of a taught fault, and no one fault has explained it since


class CourseAt(NamedTuple):
    part: Part
    stage: Number  # times that the standing process alarm has got worse
    settled: Number  # whether it has since stopped growing
    peak: PerSensor  # the size at which each sensor has settled in it
    within: PerSensor  # readings in a row for which it has been within its limit
    highest: Number  # of all those sizes
    adopted: Number  # whether the stage began under another model, so that its settling says nothing new
    rows: Number  # for which they have been settling,
    steady: Number  # and since one last grew
    worse: Number  # readings far past those sizes, less those that were not
    easing: Number  # readings in a row far below them
    renamings: Number  # of the alarm, in this stage
    rising: Number  # plus 1: the sensor that was last furthest past its size,
    worsened: Number  # and the one by which this stage began


class PastAt(NamedTuple):
    """Only the live line's is used."""

    part: Part
    live_alarms: Number  # the conditions at the last live reading
    live_fault: Number
    kind: Number  # of the alarm that past readings have raised; 0 for none
    fault: Number
    unconfirmed: Number  # readings since one of them last bore it out
    unnamed: Number  # past readings in a row under an unknown fault
    raised_at: Number
    filling: Number  # live readings until the back-fill that raised it counts as over
    events: Number  # periods in which a process alarm stood, ever
    first_times: PerEvent
    last_times: PerEvent
    sensors: PerEvent  # a mask of those that were plainly off in it
    live_sensors: Number  # the same, for the last live alarm
    foreign: Number  # past readings in a row in which another was
    stage: Number  # of the past alarm
    alone: Number  # past readings since the last live one
    interleaved: Number  # live readings until past ones are no longer taken for a back-fill between them


class SensorAt(NamedTuple):
    part: Part
    baseline: PerSensor  # offsets from the fleet, in the sensors' own units. These three serve both lines
    baseline_rows: Number  # that they were learned from; 0 if the asset has no baseline
    baseline_key: Number  # of the record that they come from; 0 for the model's own
    last: PerSensor
    settled: PerSensor  # whether it has been seen, and none of the fields below has anything pending
    seen: PerSensor
    held: PerSensor  # periods for which it has repeated `last`
    leapt: PerSensor  # whether it came to `last` by more than its normal range
    absent: PerSensor  # periods without a usable value
    converted: PerSensor  # whether it has read as if in another unit since `last`
    breach: PerSensor  # periods within its hard limits still needed before passing one is news
    unproven: PerSensor  # round values still needed before `rounding` is believed
    rounding: PerSensor  # the step to which it is rounded, if coarser than in the history
    unmoved: PerSensor  # whether `last` is still its first value
    resumed: PerSensor  # lately, how often it has moved on after a hold
    least_move: PerSensor  # in that time, apart from the odd one
    deadband: Number  # the feed's, as a share of a value; 0 if it has none
    unsure: Number  # whether the feed hints at one, and is so new that a sensor has yet to move
    has_held: Number  # whether rounding or a deadband has ever excused a repeat
    unchanged: Number  # periods for which no sensor has moved
    cause: PerSensor  # why it counts as failed
    recovery: PerSensor  # periods of good values still needed before that ends
    standstill: Number  # periods for which most sensors have stood still


class SamplingAt(NamedTuple):
    part: Part
    starting: Number  # whether a run has begun, and none of its readings has been judged
    since: Number  # periods since the last step
    readings: Number  # judged in that time
    counts: PerSensor  # of their usable values
    means: PerSensor  # of those, scaled
    tolerances: PerSensor
    averaged: Number  # whether the last step was a mean, and so has the next two
    last_means: PerSensor
    last_tolerances: PerSensor


class HeldAt(NamedTuple):
    part: Part
    value: PerSensor  # the last that was held
    first: PerSensor  # by how much the other sensors put it outside its band when it was new, scaled
    doubt: PerSensor  # 1 or more while it is left out: it gains 1 by each reading that plainly contradicts it


class DriftAt(NamedTuple):
    part: Part
    fault: Number  # the one being followed, plus 1
    idle: Number  # readings since it was last seen
    wearing: Number  # the fault toward which the trend has clearly risen, plus 1
    age: Number  # readings in `slow`
    fast: PerSensor  # EWMAs of the scaled readings
    slow: PerSensor
    since: Number  # this and the next two are by the trend's clock: where the present rise may begin,
    arrival: Number  # when the fault is forecast, or 0,
    forecast_due: Number  # and when to forecast again
    spread: Number  # of the logarithm of the time left
    arrived: Number  # whether the drift has become its fault


class TrendAt(NamedTuple):
    part: Part
    clock: Number  # seconds of operation
    elapsed: Number  # at the last reading
    blocks: Number  # complete ones; the next is being filled
    rows: PerBlock
    times: PerBlock
    means: Annotated[int, (p.TREND_BLOCKS, "faults")]  # of progress


class ResidualAt(NamedTuple):
    part: Part
    lagged: PerLagAndSensor  # the last readings, newest first
    depth: Number  # how many of those there are
    imputed_rows: Number  # readings until none of them holds an imputed value
    imputed: PerLagAndSensor  # how uncertain each of their values is, from 0 to 1
    missing: PerSensor  # readings in a row that have left it out


class FirstAt(NamedTuple):
    part: Part
    rows: Number  # judged so far
    static: PerSensor  # the mean residual of the first few
    moved: Number  # EWMA of the largest squared departure from that
    calm: Number  # normal readings in a row; it stops counting once they are many
    abnormal: Number  # readings since it was last calm for long, up to a few
    needed: Number  # the share of the latest of those that were as at first


class ChartAt(NamedTuple):
    part: Part
    ewma: Annotated[int, ("charts", "columns")]
    blamed: PerSensor  # 1 for the last reading's worst sensor, if it was abnormal


class EvidenceAt(NamedTuple):
    part: Part
    ewma: PerFault


class FeatureAt(NamedTuple):
    part: Part
    level_fast: PerSensor
    level_mean: PerSensor
    level_variance: PerSensor
    static_fast: PerSensor
    static_mean: PerSensor
    static_variance: PerSensor
    dynamic_square: PerSensor
    age: Number  # readings since these averages began
    unrest: Number  # normal readings still needed to end the episode


class NamingAt(NamedTuple):
    part: Part
    fault: PerCandidate  # plus 1
    rows: PerCandidate  # on which it has been tested
    wins: PerCandidate  # readings in a row that it has named
    cost: PerCandidate  # its negative log likelihood
    fault_mse: PerCandidateAndSensor  # mean squared residual under the fault,
    normal_mse: PerCandidateAndSensor  # and under normal operation
    voted: Number  # readings
    votes: PerFault


class Offsets(NamedTuple):
    """The parts in order, each with its precision. Offsets count numbers of that precision."""

    model: Annotated[ModelAt, "<f8"]
    order: Annotated[OrderAt, "<f8"]
    stop: Annotated[StopAt, "<f8"]
    alarm: Annotated[AlarmAt, "<f8"]
    course: Annotated[CourseAt, "<f8"]
    past: Annotated[PastAt, "<f8"]
    sensor: Annotated[SensorAt, "<f8"]
    sampling: Annotated[SamplingAt, "<f8"]
    held: Annotated[HeldAt, "<f8"]
    drift: Annotated[DriftAt, "<f8"]
    trend: Annotated[TrendAt, "<f8"]
    residual: Annotated[ResidualAt, "<f4"]
    first: Annotated[FirstAt, "<f4"]
    chart: Annotated[ChartAt, "<f4"]
    evidence: Annotated[EvidenceAt, "<f4"]
    feature: Annotated[FeatureAt, "<f4"]
    naming: Annotated[NamingAt, "<f4"]


def _declared(kind: type) -> dict[str, tuple[Any, Any]]:
    """The type and the annotation of each annotated field."""
    hints = get_type_hints(kind, include_extras=True).items()
    return {name: (hint.__origin__, *hint.__metadata__) for name, hint in hints if name != "part"}


_PARTS = {name: (kind, precision, _declared(kind)) for name, (kind, precision) in _declared(Offsets).items()}
FORMAT_KEY = f"{zlib.crc32(repr([(name, *part[1:]) for name, part in _PARTS.items()]).encode()):08x}"


def dimensions() -> Iterator[tuple[str, str, tuple[str | int, ...]]]:
    """Each field's part, name and declared shape."""
    for part, (_, _, fields) in _PARTS.items():
        yield from ((part, name, shape) for name, (_, shape) in fields.items())


@dataclass(frozen=True)
class StateLayout:
    sizes: Sizes

    @staticmethod
    @lru_cache(maxsize=64)
    def of(sizes: Sizes) -> "StateLayout":
        return StateLayout(sizes)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        def shape(lengths: tuple[str | int, ...]) -> tuple[int, ...]:
            return tuple(getattr(self.sizes, each) if isinstance(each, str) else each for each in lengths)

        parts = [
            (part, [(name, precision, shape(lengths)) for name, (_, lengths) in fields.items()])
            for part, (_, precision, fields) in _PARTS.items()
        ]
        return np.dtype(parts, align=True)

    @cached_property
    def offsets(self) -> Offsets:
        found: list[Any] = []
        for name, (kind, precision, _) in _PARTS.items():
            unit = np.dtype(precision).itemsize
            starts = [start // unit for start in _starts(self.dtype[name]).values()]
            found.append(
                kind((_starts(self.dtype)[name] // unit, self.dtype[name].itemsize // unit), *starts)
            )
        return Offsets(*found)

    @property
    def size(self) -> int:
        """Of one line, in double-precision numbers."""
        return self.dtype.itemsize // 8

    def new(self, count: int) -> Doubles:
        return np.zeros((count, LINES * self.size))

    def lines(self, states: Doubles) -> Doubles:
        """A view of states, with each asset's lines one below the other."""
        return states.reshape(-1, self.size)

    def fields(self, state: Doubles, line: int = LIVE) -> Any:
        """One line of a state by name, as in `fields["alarm"]["kind"]`. Writing to it changes the state."""
        return state.view(self.dtype)[line]


def _starts(dtype: np.dtype[Any]) -> dict[str, int]:
    return {name: field[1] for name, field in (dtype.fields or {}).items()}


def name_key(name: str) -> int:
    """A name as a number that a state can hold."""
    return zlib.crc32(name.encode(errors="replace"))


@routine
def line_of(slot: int) -> int:
    """Whether or not the slot is inverted."""
    return max(slot, ~slot)


@routine
def live_line(slot: int) -> int:
    """Of the asset that a slot's line belongs to."""
    return line_of(slot) // LINES * LINES


@routine
def state_of(
    states: NDArray[Any], slots: Slots, row: int, part: Part, spare: NDArray[Any]
) -> tuple[NDArray[Any]]:
    """A step's part of a row's state. For an inverted slot, a copy in `spare`: the row leaves no trace.

    It comes in a tuple, since numba lets no routine return a bare array.
    """
    slot, (start, size) = slots[row], part
    if row + 2 < len(slots) and 0 <= slots[row + 2] != slot:  # a fleet's states do not fit in the cache
        ahead = slots[row + 2] * states.shape[1] + start
        for offset in range(0, size, _CACHE_LINE // states.itemsize):
            prefetch(states, ahead + offset)
    if slot >= 0:
        return (states[slot, start : start + size],)
    for k in range(size):
        spare[k] = states[~slot, start + k]
    return (spare,)
