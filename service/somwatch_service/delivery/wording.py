"""Alarms as messages for people. Every name and sentence in them is someone else's text."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from somwatch.alarms import Alarm, AlarmEvent, AlarmState, Kind
from somwatch.alarms.alarm import SYSTEM
from somwatch.alarms.triage import WORST_FIRST
from somwatch.recordings.names import in_words
from somwatch_service.delivery.sending import Notification
from somwatch_service.text import printable

_KINDS = {
    Kind.FAULT: "Fault",
    Kind.UNKNOWN: "Unknown fault",
    Kind.NO_DATA: "No data",
    Kind.DRIFT: "Drift",
    Kind.SENSOR: "Sensor fault",
}
_WHY_AGAIN = {"escalated": "It has got worse.", "shelf_expired": "Its shelf has ended."}
_SINCE = {AlarmState.RETURNED: "returned to normal", AlarmState.NORMAL: "closed"}
ROOM = 400, 10_000  # characters of a body: the least that can say anything, and the most that anyone reads
_KEPT_FREE = 0.25  # of a service's room, for the link and for escapes


def announcement(event: AlarmEvent, latest: Alarm | None, address: str | None, room: int) -> Notification:
    """One alarm. `latest` is how it stands now, which may differ if the message has had to wait."""
    notes = []
    if event.by != SYSTEM:
        reason = f": {event.reason}" if event.reason else "."
        notes.append(f"{event.by} has made it unacknowledged again{reason}")
    elif event.previous is not None:
        notes.append(
            event.reason or _WHY_AGAIN.get(event.action, "It has changed since it was last announced.")
        )
    if latest and latest.state is not AlarmState.UNACKNOWLEDGED:
        notes.append(f"Now {_SINCE.get(latest.state, in_words(latest.state))}.")
    return _single("", event.alarm, notes, address, room)


def digest(alarms: Sequence[Alarm], address: str | None, room: int) -> Notification:
    """Many announcements, of which each alarm's last counts."""
    distinct = list({alarm.id: alarm for alarm in alarms}.values())
    if len(distinct) == 1:
        return _single("", distinct[0], [], address, room)
    return _many(f"{len(distinct):,} alarms", distinct, address, room)


def reminder(alarms: Sequence[Alarm], address: str | None, room: int) -> Notification:
    if len(alarms) == 1:
        return _single("Still unacknowledged: ", alarms[0], [], address, room)
    return _many(f"Still unacknowledged: {len(alarms):,} alarms", alarms, address, room)


def trial(selection: str, address: str | None) -> Notification:
    chosen = f"those of {printable(selection)}" if selection else "all of them"
    body = f"This is a test. Alarms will arrive here: {chosen}."
    return Notification("Test message from somwatch", body, _link(address, "alarms"), "info")


def _single(prefix: str, alarm: Alarm, notes: Sequence[str], address: str | None, room: int) -> Notification:
    times = f" It has come {alarm.occurrences} times." if alarm.occurrences > 1 else ""
    facts = " ".join([f"Raised {_moment(alarm.raised_at)}.{times}", *notes])
    paragraphs = [alarm.message, alarm.advice and f"Advice: {alarm.advice}", facts]
    body = _cut("\n\n".join(map(printable, filter(None, paragraphs))), _usable(room))
    title = printable(f"{prefix}{alarm.asset}: {_heading(alarm)}")
    return Notification(title, body, _link(address, f"alarms/{alarm.id}"), _urgency([alarm]))


def _many(title: str, alarms: Sequence[Alarm], address: str | None, room: int) -> Notification:
    """A paragraph for each fault and its advice, worst first, with as many assets as there is room for."""
    groups: dict[tuple[str, str], list[Alarm]] = defaultdict(list)
    for alarm in sorted(alarms, key=lambda a: (a.past, WORST_FIRST.index(a.kind), a.raised_at)):
        groups[_heading(alarm), alarm.advice].append(alarm)
    paragraphs = [f"The first was raised {_moment(min(alarm.raised_at for alarm in alarms))}."]
    left = _usable(room) - len(paragraphs[0])
    for number, ((heading, advice), members) in enumerate(groups.items()):
        share = max(left // (len(groups) - number), 120)
        end = _cut(f". Advice: {advice}", share // 2) if advice else "."
        start = f"{heading} ({len(members):,}): "
        assets = list(dict.fromkeys(alarm.asset for alarm in members))
        paragraph = printable(start + _listed(assets, share - len(start) - len(end) - 2) + end)
        if number and len(paragraph) > left:
            paragraphs.append(f"And {sum(map(len, list(groups.values())[number:])):,} more.")
            break
        paragraphs.append(paragraph)
        left -= len(paragraph) + 2
    assets = list({alarm.asset for alarm in alarms})
    title += f" on {printable(assets[0])}" if len(assets) == 1 else f" on {len(assets):,} assets"
    return Notification(title, "\n\n".join(paragraphs), _link(address, "alarms"), _urgency(alarms))


def _listed(names: Sequence[str], room: int) -> str:
    """At least the first name."""
    text = names[0]
    for shown, name in enumerate(names[1:], 1):
        more = f" and {len(names) - shown:,} more"
        if len(text) + len(name) + len(more) + 2 > room:
            return text + more
        text += f", {name}"
    return text


def _heading(alarm: Alarm) -> str:
    heading = _KINDS[alarm.kind]
    if alarm.kind in (Kind.FAULT, Kind.DRIFT):
        heading += f"{' toward' if alarm.kind is Kind.DRIFT else ','} {in_words(alarm.fault)}"
    return f"{heading}, in past readings" if alarm.past else heading


def _urgency(alarms: Sequence[Alarm]) -> str:
    return "warning" if all(alarm.kind in (Kind.DRIFT, Kind.SENSOR) for alarm in alarms) else "failure"


def _link(address: str | None, place: str) -> str | None:
    return f"{address.rstrip('/')}/#/{place}" if address else None


def _usable(room: int) -> int:
    return min(max(int(room * (1 - _KEPT_FREE)), ROOM[0]), ROOM[1])


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 3] + "..."


def _moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
