"""A period's figures: how each asset's time was spent, and what was found."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from statistics import median

import numpy as np

from somwatch.alarms import Alarm, Kind
from somwatch.alarms.alarm import PROCESS_KINDS
from somwatch.detection.verdicts import State
from somwatch.reports.period.facts import AssetPast, Floats, PeriodFacts

POORLY_WATCHED = 0.05  # of an asset's time since its first reading
RISE = 1.5  # times its early score that the late one must be, to count as rising; likewise falling
NOTABLE_SCORE = 0.6  # below which a change of score is only the wander of a healthy machine
_TROUBLE = (Kind.FAULT, Kind.UNKNOWN, Kind.DRIFT, Kind.SENSOR, Kind.NO_DATA)  # worst first


@dataclass(frozen=True)
class TimeSpent:
    """Seconds, which add up to the time that is reported on.

    Attributes:
        fault: Taught or not.
        gaps: With no readings, or none that could be judged.
        before: Before the first reading.
        dropped: No longer kept, so that nothing is known of it.
    """

    fault: float = 0
    drifting: float = 0
    normal: float = 0
    stopped: float = 0
    gaps: float = 0
    before: float = 0
    dropped: float = 0

    @property
    def watched(self) -> float:
        return self.fault + self.drifting + self.normal + self.stopped

    @property
    def known(self) -> float:
        return self.watched + self.gaps + self.before

    @property
    def gap_share(self) -> float:
        return self.gaps / (self.watched + self.gaps) if self.gaps else 0.0


def time_until_edges(past: AssetPast) -> Floats:
    """(steps + 1, fields of TimeSpent): the running total at each edge."""
    edges, seconds = past.edges, np.vstack([np.zeros(len(State)), past.seconds.cumsum(axis=0)]).T
    fault = seconds[State.FAULT] + seconds[State.UNKNOWN]
    watched = fault, seconds[State.DRIFTING], seconds[State.NORMAL], seconds[State.STOPPED]
    early = np.clip(past.first, edges[0], edges) - edges[0]
    gaps = (np.clip(past.due_after, edges[0], edges) - edges[0] - early - sum(watched)).round()
    return np.column_stack([*watched, np.maximum(gaps, 0), early * past.whole, early * (not past.whole)])


@dataclass(frozen=True)
class Finding:
    """An alarm as it stood in the period. `end` is None if it still stood when that ended."""

    alarm: Alarm
    kind: Kind
    start: float
    end: float | None
    lasted_s: float  # within the period
    earlier: bool  # it was raised before the period
    fault_time: float | None  # when it was first named as a taught fault, even if after the period
    lead_s: float | None  # from its first warning until then, unless that was after the period

    @classmethod
    def of(cls, alarm: Alarm, since: float, until: float) -> "Finding":
        (start, end), kind, lead_s = alarm_span(alarm), alarm.kind, None
        named = alarm.fault_at.timestamp() if alarm.fault_at else None
        if named is not None and named >= until:
            kind = alarm.first_kind or kind
        elif named is not None:
            lead_s = max(0.0, named - start)
        lasted_s = min(end, until) - max(start, since)
        return cls(alarm, kind, start, end if end < until else None, lasted_s, start < since, named, lead_s)

    @property
    def severity(self) -> int:
        return _TROUBLE.index(self.kind)


def alarm_span(alarm: Alarm) -> tuple[float, float]:
    """When its condition began and ended, by the readings. It has not ended if it is active."""
    start = alarm.raised_at.timestamp()
    return start, np.inf if alarm.active else max(start, (alarm.returned_at or alarm.raised_at).timestamp())


@dataclass(frozen=True)
class AssetHealth:
    """`past` is None for an asset that has been retired, of which only alarms are left."""

    name: str
    past: AssetPast | None
    time: TimeSpent
    alarms: Sequence[Finding]

    @cached_property
    def findings(self) -> list[Finding]:
        return [found for found in self.alarms if found.kind in PROCESS_KINDS]

    @cached_property
    def at_end(self) -> Finding | None:
        standing = (found for found in self.alarms if found.end is None and not found.alarm.past)
        return min(standing, key=lambda found: found.severity, default=None)

    @property
    def watched_at_end(self) -> bool:
        """For most of the last step that had anything due."""
        steps = np.diff(time_until_edges(self.past), axis=0) if self.past else ()
        last = next((TimeSpent(*step) for step in steps[::-1] if sum(step) >= 1), TimeSpent())
        return last.watched > last.gaps

    @cached_property
    def scores(self) -> tuple[float, float] | None:
        """Its median score in the first third and in the last tenth of the steps that have one.

        A finding that stands at the end may be newer than most of that tenth, so then the last step counts.
        """
        known = [] if self.past is None else self.past.score[np.isfinite(self.past.score)].tolist()
        if not (third := len(known) // 3):
            return None
        late = 1 if self.at_end in self.findings else max(1, len(known) // 10)
        return median(known[:third]), median(known[-late:])

    @property
    def course(self) -> str:
        if not self.scores:
            return ""
        early, late = self.scores
        if max(early, late) < max(NOTABLE_SCORE, RISE * min(early, late)):
            return "steady"
        return "rising" if late > early else "falling"

    def rank(self) -> tuple[float, ...]:
        time, worst = self.time, min((found.severity for found in self.findings), default=len(_TROUBLE))
        poorly = time.gap_share if time.gap_share >= POORLY_WATCHED else 0
        at_end = self.at_end.severity if self.at_end else len(_TROUBLE)
        return min(at_end, len(PROCESS_KINDS)), worst, at_end, -poorly, self.course != "rising"


@dataclass(frozen=True)
class PeriodReport:
    """`assets` and `alarms` are worst first."""

    facts: PeriodFacts
    assets: Sequence[AssetHealth]
    alarms: Sequence[Finding]
    time: TimeSpent

    @classmethod
    def of(cls, facts: PeriodFacts) -> "PeriodReport":
        alarms = [Finding.of(alarm, facts.since, facts.until) for alarm in facts.alarms]
        alarms.sort(key=lambda f: (f.severity, f.end is not None, -f.lasted_s, f.start, f.alarm.asset))
        own = defaultdict(list)
        for found in alarms:
            own[found.alarm.asset].append(found)
        assets = [
            AssetHealth(
                past.name, past, TimeSpent(*time_until_edges(past)[-1].tolist()), own.pop(past.name, [])
            )
            for past in facts.assets
        ]
        assets += [AssetHealth(name, None, TimeSpent(), found) for name, found in own.items()]
        return cls(facts, sorted(assets, key=AssetHealth.rank), alarms, _total(each.time for each in assets))

    @cached_property
    def findings(self) -> list[Finding]:
        """The alarms about the process, as opposed to its sensors and feeds."""
        return [found for found in self.alarms if found.kind in PROCESS_KINDS]

    @cached_property
    def raised(self) -> list[Finding]:
        return [found for found in self.alarms if not found.earlier]

    @cached_property
    def leads_s(self) -> list[float]:
        """Of the faults that were declared in the period, bar those since found false."""
        declared = (found for found in self.findings if (found.fault_time or -np.inf) >= self.facts.since)
        return [each.lead_s for each in declared if each.lead_s is not None and each.alarm.outcome != "false"]

    def time_by_step(self, edges: Floats) -> Floats:
        """(steps, fields of TimeSpent), summed over the assets."""
        totals = np.zeros((len(edges), len(astuple(self.time))))
        for past in self.facts.assets:
            for column, running in enumerate(time_until_edges(past).T):
                totals[:, column] += np.interp(edges, past.edges, running)
        return np.maximum(np.diff(totals, axis=0), 0)


def _total(times: Iterable[TimeSpent]) -> TimeSpent:
    return TimeSpent(*map(sum, zip(*(vars(time).values() for time in times), strict=True)))
