"""What a report on a period is made from. Times are seconds since the epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somwatch.alarms import Alarm, Performance

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class AssetPast:
    """What is kept of one asset, in steps that together cover the period.

    Attributes:
        edges: (steps + 1,) where the steps begin and end, within the period.
        seconds: (steps, states) in each State.
        score: (steps,) the mean; NaN where there was none.
        first: When its oldest kept reading was taken, in or out of the period. Infinite if there is none.
        whole: Nothing older has been dropped, so that is when it began to be watched.
        due_after: Readings later than this are not yet due, or not yet stored. Their lack is no gap.
    """

    name: str
    edges: Floats
    seconds: Floats
    score: Floats
    first: float
    whole: bool
    due_after: float = np.inf


@dataclass(frozen=True)
class AssetNow:
    """An asset as the report is made. `finding` is the kind of its worst active alarm, if any."""

    name: str
    finding: str | None
    fault: str | None
    blind: bool
    heard: float
    eta_s: float | None = None
    needs_baseline: bool = False


@dataclass(frozen=True)
class PeriodFacts:
    """The period runs from `since` up to `until`, by the times of the readings.

    Attributes:
        fleet: The assets now, worst first.
        alarms: Those that were active in the period, as they are now.
        alarms_since: One that closed before this may have been dropped.
        load: Over the part of the period, by the clock, that the journal holds; None if it holds none.
        pattern: By which the assets were chosen; "" for all.
        notes: What else a reader has to know.
    """

    since: float
    until: float
    made: float
    timezone: str
    assets: Sequence[AssetPast]
    fleet: Sequence[AssetNow]
    alarms: Sequence[Alarm]
    open_alarms: Sequence[Alarm]
    alarms_since: float
    load: Performance | None
    pattern: str = ""
    notes: Sequence[str] = ()
