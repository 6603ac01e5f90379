"""How well the alarm system is serving its operators, in the terms of ISA-18.2."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from statistics import median

from somwatch.alarms.alarm import HELD, Action, Alarm, AlarmEvent, AlarmState, Kind

PERIOD = timedelta(minutes=10)
FLOOD_ALARMS = 10  # more than this in one period is a flood
STANDING_AFTER = timedelta(hours=24)
MOST_FREQUENT = 10
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, slots=True)
class Flood:
    start: datetime
    end: datetime
    alarms: int


@dataclass(frozen=True, slots=True)
class Frequent:
    asset: str
    kind: Kind
    fault: str
    alarms: int


@dataclass(frozen=True, slots=True)
class Performance:
    """Figures on announcements, which are what take an operator's attention.

    Attributes:
        rate: The start of each ten-minute period, and its announcements.
        flood_share: The share of those periods that were floods.
        standing: Alarms that are active, not held, and older than `standing_after_s`.
        median_ack_s: From announcement to acknowledgement; None if there was none.
    """

    since: datetime
    until: datetime
    announced: int
    per_hour: float
    rate: tuple[tuple[datetime, int], ...]
    peak_10_min: int
    floods: tuple[Flood, ...]
    flood_share: float
    standing: tuple[Alarm, ...]
    standing_after_s: float
    frequent: tuple[Frequent, ...]
    median_ack_s: float | None


def measure_performance(
    newest_first: Iterable[AlarmEvent], open_alarms: Iterable[Alarm], since: datetime, until: datetime
) -> Performance:
    """The figures for the events of a span of time."""
    periods: Counter[int] = Counter()
    sources: Counter[tuple[str, Kind, str]] = Counter()
    acknowledged: dict[str, datetime] = {}
    waits_s = []
    for event in newest_first:
        alarm = event.alarm
        if event.action == Action.ACK and event.previous in (AlarmState.UNACKNOWLEDGED, AlarmState.RETURNED):
            acknowledged[alarm.id] = event.at
        elif event.announce:
            periods[_period(event.at)] += 1
            sources[alarm.asset, alarm.kind, alarm.fault] += 1
            if alarm.id in acknowledged:
                waits_s.append((acknowledged.pop(alarm.id) - event.at).total_seconds())

    rate = tuple((_EPOCH + k * PERIOD, periods[k]) for k in range(_period(since), _period(until) + 1))
    runs = (list(run) for flooded, run in groupby(rate, lambda period: period[1] > FLOOD_ALARMS) if flooded)
    floods = tuple(Flood(run[0][0], run[-1][0] + PERIOD, sum(count for _, count in run)) for run in runs)
    return Performance(
        since=since,
        until=until,
        announced=periods.total(),
        per_hour=periods.total() / ((until - since) / timedelta(hours=1)),
        rate=rate,
        peak_10_min=max(periods.values(), default=0),
        floods=floods,
        flood_share=sum(count > FLOOD_ALARMS for _, count in rate) / len(rate),
        standing=tuple(
            alarm
            for alarm in open_alarms
            if alarm.active and alarm.state not in HELD and until - alarm.created_at > STANDING_AFTER
        ),
        standing_after_s=STANDING_AFTER.total_seconds(),
        frequent=tuple(Frequent(*source, count) for source, count in sources.most_common(MOST_FREQUENT)),
        median_ack_s=median(waits_s) if waits_s else None,
    )


def _period(time: datetime) -> int:
    return (time - _EPOCH) // PERIOD
