"""What a backtest found.

A place in a recording is its `time` in seconds since the epoch, or None when the recording has no times,
and its `row` among that asset's readings, counted from 0. Fields with `repr=False` serve only the
pictures, and are left out of the JSON.
"""

import json
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from somwatch.alarms import Blame
from somwatch.detection.verdicts import iso_time
from somwatch.reports.coverage import Coverage

if TYPE_CHECKING:
    from somwatch.detection.model import Model


@dataclass(frozen=True)
class Place:
    row: int
    time: float | None


@dataclass(frozen=True)
class Trace:
    """One asset of one recording through the replay. Columns are (rows,)."""

    source: str
    times: NDArray[np.float64] | None
    score: NDArray[np.float64]
    bmu: NDArray[np.int32]
    conditions: NDArray[np.int32]
    unfamiliar: NDArray[np.bool_]
    baseline_alarm: NDArray[np.bool_]
    events: list[slice]


@dataclass(frozen=True)
class Excerpt:
    """The readings around an event or an alarm: (rows, blamed sensors), for `rows` of `trace`."""

    trace: Trace
    rows: slice
    actual: NDArray[np.float64]
    expected: NDArray[np.float64]


@dataclass(frozen=True)
class Catch:
    """What a detector made of an event.

    Attributes:
        caught: Whether an alarm stood during the event, other than a false one that already stood.
        masked: Whether it was missed under such a false alarm.
        raised: When the alarm was raised.
        lead_s: Seconds from the alarm to the event's start; negative when the alarm came after it.
        lead_rows: The same in readings.
    """

    caught: bool
    masked: bool
    raised: Place | None
    lead_s: float | None
    lead_rows: int | None


@dataclass(frozen=True)
class EventResult:
    """A stretch of readings labelled with one fault.

    Attributes:
        taught: Whether the model knows this fault.
        named: The name that the alarm bore longest during the event; None when missed.
        named_right: Whether that is the label, or `unknown` for a fault that was not taught.
    """

    source: str
    label: str
    start: Place
    end: Place
    taught: bool
    somwatch: Catch
    baseline: Catch
    named: str | None
    named_right: bool
    blamed: tuple[Blame, ...]
    excerpt: Excerpt = field(repr=False, compare=False)


@dataclass(frozen=True)
class GapEvent:
    """A logged fault within the backtest's period, during which its asset has no reading."""

    asset: str | None
    label: str
    start_time: float
    end_time: float | None  # None if it has not ended


@dataclass(frozen=True)
class FalseAlarm:
    """A process alarm in readings labelled normal. `end` is its last reading."""

    source: str
    start: Place
    end: Place
    named: str
    blamed: tuple[Blame, ...]
    excerpt: Excerpt = field(repr=False, compare=False)


@dataclass(frozen=True)
class SensorAlarm:
    """An alarm about instruments rather than the process. Labels cannot say whether it was right."""

    source: str
    start: Place
    end: Place
    sensors: tuple[str, ...]


@dataclass(frozen=True)
class Totals:
    """One detector over the whole backtest. Rates are per asset, and None without timed healthy readings.

    Attributes:
        median_lead_s: Over the caught events.
        false_alarms_per_week_at_most: The rate's upper bound at 95% confidence, if alarms are independent.
        healthy_share_in_alarm: The share of healthy readings with an alarm standing, early warnings included.
    """

    caught: int
    median_lead_s: float | None
    false_alarms: int
    false_alarms_per_week: float | None
    false_alarms_per_week_at_most: float | None
    healthy_share_in_alarm: float | None


@dataclass(frozen=True)
class Tally:
    """The trials of one kind of change. Delays run from its start to the alarm, over those caught."""

    tried: int
    caught: int
    median_delay_s: float | None
    median_delay_rows: int | None
    baseline_caught: int

    @property
    def share(self) -> float:
        return self.caught / self.tried


@dataclass(frozen=True)
class SensorTrials:
    usual_variation: float  # in the sensor's unit
    changes: dict[str, Tally]


@dataclass(frozen=True)
class AddedChanges:
    """What came of adding changes to healthy readings. Tallies are by the names in `changes.CHANGES`.

    Attributes:
        rows: How many readings each change lasted.
        stretches: How many stretches of the readings were used.
        sensors: Those that were tried.
        blind: Sensors in which most large steps were missed.
        overstated: Sensors in which most steps of twice the stated smallest change were missed.
        stated_holds: Whether at least half the steps of a quarter more than stated were caught. None, and
            no sensor is `overstated`, if the changes were shorter than the stated figures assume.
    """

    rows: int
    lasts_s: float | None
    stretches: int
    totals: dict[str, Tally]
    sensors: dict[str, SensorTrials]
    blind: tuple[str, ...]
    overstated: tuple[str, ...]
    stated_holds: bool | None


@dataclass(frozen=True)
class Backtest:
    """A model's record on a history.

    Attributes:
        judged_readings: Those that got a verdict: not stopped, repeated or without data.
        healthy_s: Time judged and labelled normal, summed over assets.
        events_in_gaps: Those that nothing could have caught. They are not among `events`.
        confusion: Judged readings by label, then by the alarm standing (`normal` for none).
        smallest_change: The model's own figure for each sensor.
        unwatched: The sensors in which that is more than the whole normal range.
        added_changes: None if there was no quiet stretch to add them to.
        warnings: Reasons to distrust the figures, such as overlap with the training period.
        notes: What the reader and the detector noticed.
        timezone: The zone in which tables and pictures show times. JSON is always UTC.
    """

    model_digest: str
    first_time: float | None
    last_time: float | None
    readings: int
    judged_readings: int
    healthy_s: float
    somwatch: Totals
    baseline: Totals
    events: tuple[EventResult, ...]
    events_in_gaps: tuple[GapEvent, ...]
    false_alarms: tuple[FalseAlarm, ...]
    sensor_alarms: tuple[SensorAlarm, ...]
    confusion: dict[str, dict[str, int]]
    smallest_change: dict[str, float | None]
    unwatched: tuple[str, ...]
    coverage: Coverage
    added_changes: AddedChanges | None
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    timezone: str
    model: "Model" = field(repr=False, compare=False)
    traces: tuple[Trace, ...] = field(repr=False, compare=False)


def to_json(result: Backtest) -> str:
    """Every figure of a backtest, with times in ISO 8601."""
    return json.dumps(result, default=_plain, indent=2, allow_nan=False)


def _plain(record: object) -> dict[str, Any]:
    assert is_dataclass(record)
    plain = {f.name: getattr(record, f.name) for f in fields(record) if f.repr}
    times = {
        key: iso_time(value) for key, value in plain.items() if key.endswith("time") and value is not None
    }
    return plain | times
