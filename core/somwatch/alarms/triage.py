"""Open alarms as an operator should meet them: worst first, and those with a common cause as one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from somwatch.alarms.alarm import AWAITING, HELD, Alarm, AlarmState, Kind
from somwatch.alarms.performance import FLOOD_ALARMS, PERIOD

WORST_FIRST = (Kind.FAULT, Kind.UNKNOWN, Kind.NO_DATA, Kind.DRIFT, Kind.SENSOR)
# Assets that fall silent together share a feed. Machines can fail alike by chance, and each such alarm has
# figures of its own to read, so they stay apart until they are a flood by themselves.
FEWEST_SILENT = 3

_KIND_PLACES = {kind: place for place, kind in enumerate(WORST_FIRST)}


@dataclass(frozen=True, slots=True)
class AlarmCounts:
    """Of the open alarms.

    Attributes:
        awaiting: Those that await acknowledgement, whether or not they have cleared.
        unacknowledged: Those of them that have not cleared.
        announced_at: The latest announcement of one that awaits acknowledgement.
    """

    open: int
    awaiting: int
    unacknowledged: int
    announced_at: datetime | None


def count_alarms(open_alarms: Iterable[Alarm]) -> AlarmCounts:
    alarms = list(open_alarms)
    awaiting = [alarm for alarm in alarms if alarm.state in AWAITING]
    return AlarmCounts(
        open=len(alarms),
        awaiting=len(awaiting),
        unacknowledged=sum(alarm.state is AlarmState.UNACKNOWLEDGED for alarm in awaiting),
        announced_at=max((alarm.announced_at or alarm.created_at for alarm in awaiting), default=None),
    )


def gravity(alarm: Alarm) -> int:
    """From 0, the worst, to 39: standing alarms, those in past readings, cleared and held; each by kind.

    Acknowledging a standing alarm does not change it, since the plant is no better for that.
    """
    tier = 3 if alarm.state in HELD else 2 if not alarm.active else int(alarm.past)
    return 10 * tier + _KIND_PLACES[alarm.kind]


def by_cause(alarms: Iterable[Alarm]) -> Iterator[list[Alarm]]:
    """Every alarm once: with those that say the same and came within ten minutes, or else alone."""
    alike: dict[tuple[object, ...], list[Alarm]] = defaultdict(list)
    for alarm in sorted(alarms, key=lambda alarm: (alarm.created_at, alarm.asset, alarm.id)):
        alike[_cause(alarm)].append(alarm)
    for burst in (burst for same in alike.values() for burst in _bursts(same)):
        if len(burst) >= (FEWEST_SILENT if burst[0].kind is Kind.NO_DATA else FLOOD_ALARMS + 1):
            yield burst
        else:
            yield from ([alarm] for alarm in burst)


def _cause(alarm: Alarm) -> tuple[object, ...]:
    detail: object = alarm.sensors
    if alarm.kind is Kind.NO_DATA:  # silent, frozen or short of sensors
        detail = alarm.message.removeprefix(alarm.asset)
    elif alarm.kind is Kind.UNKNOWN and alarm.blame:  # only its sensor says which it is
        detail = alarm.blame[0].sensor, alarm.blame[0].symptom
    return gravity(alarm), alarm.state if alarm.state in HELD else None, alarm.fault, detail


def _bursts(oldest_first: list[Alarm]) -> list[list[Alarm]]:
    bursts: list[list[Alarm]] = []
    for alarm in oldest_first:
        if not bursts or alarm.created_at - bursts[-1][0].created_at >= PERIOD:
            bursts.append([])
        bursts[-1].append(alarm)
    return bursts
