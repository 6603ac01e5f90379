"""How well the alarm system is serving its operators, in the terms of ISA-18.2."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import median

from somwatch.alarms.alarm import AWAITING, HELD, Action, Alarm, AlarmEvent, Kind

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
    """Figures on the alarms that were raised. Each counts once, however often it is announced again.

    Attributes:
        rate: The start of each ten minutes of the clock, and their alarms.
        peak_10_min: The most in any ten minutes, wherever they begin.
        flood_share: The share of the time that floods took.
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
    times = []
    latest: dict[str, tuple[str, Kind, str]] = {}
    sources: Counter[tuple[str, Kind, str]] = Counter()
    acknowledged: dict[str, datetime] = {}
    waits_s = []
    for event in newest_first:
        alarm = event.alarm
        source = latest.setdefault(alarm.id, (alarm.asset, alarm.kind, alarm.fault))
        if event.previous is None:
            times.append(event.at)
            sources[source] += 1
        if event.action == Action.ACK and event.previous in AWAITING:
            acknowledged[alarm.id] = event.at
        elif event.announce and event.action != Action.UNACK and alarm.id in acknowledged:
            waits_s.append((acknowledged.pop(alarm.id) - event.at).total_seconds())

    times.sort()
    periods, span = Counter(map(_period, times)), max(until - since, PERIOD)
    floods = _floods(times, until)
    return Performance(
        since=since,
        until=until,
        announced=len(times),
        per_hour=len(times) / (span / timedelta(hours=1)),
        rate=tuple((_EPOCH + k * PERIOD, periods[k]) for k in range(_period(since), _period(until) + 1)),
        peak_10_min=max((bisect_left(times, time + PERIOD) - k for k, time in enumerate(times)), default=0),
        floods=floods,
        flood_share=sum((flood.end - flood.start) / span for flood in floods),
        standing=tuple(
            alarm
            for alarm in open_alarms
            if alarm.active and alarm.state not in HELD and until - alarm.created_at > STANDING_AFTER
        ),
        standing_after_s=STANDING_AFTER.total_seconds(),
        frequent=tuple(Frequent(*source, count) for source, count in sources.most_common(MOST_FREQUENT)),
        median_ack_s=median(waits_s) if waits_s else None,
    )


def _floods(times: Sequence[datetime], until: datetime) -> tuple[Flood, ...]:
    """The stretches that periods with too many alarms cover. A period can begin at any alarm."""
    spans: list[list[datetime]] = []
    for first, excess in zip(times, times[FLOOD_ALARMS:], strict=False):
        if excess - first < PERIOD:
            if not spans or first > spans[-1][1]:
                spans.append([first, first])
            spans[-1][1] = first + PERIOD
    return tuple(
        Flood(start, min(end, until), bisect_left(times, end) - bisect_left(times, start))
        for start, end in spans
    )


def _period(time: datetime) -> int:
    return (time - _EPOCH) // PERIOD
