"""Committing what operators do to alarms, whether to one or to thousands."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from somwatch.alarms import ActionRefused, Alarm, AlarmEvent
from somwatch.alarms.actions import check_revision, refusal
from somwatch_service.store.boards import Boards, decode_alarm
from somwatch_service.store.errors import NotFound, Unavailable
from somwatch_service.store.keys import Keys
from somwatch_service.store.records import Retention
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction

AT_ONCE = 250  # alarms in one script, during which Redis serves nobody else

AlarmChange = Callable[[Alarm, datetime], AlarmEvent]
Changed = Alarm | ActionRefused | NotFound | Unavailable  # the alarm after a change, or why there was none


class SeenAlarm(NamedTuple):
    id: str
    revision: int | None = None  # the one that the operator saw


def no_such_alarm(id: str) -> NotFound:
    return NotFound(f"There is no alarm {id!r:.60}.")


def change_alarms(
    server: Server,
    streams: Sequence[Keys],
    retention: Retention,
    seen: Sequence[SeenAlarm],
    change: AlarmChange,
) -> list[Changed]:
    """A result for each, in order. Each change is an event of its own, and no refusal stops the others."""
    results: dict[int, Changed] = {}
    failure = None
    for keys in streams:
        left = [place for place in range(len(seen)) if place not in results]
        start, size = 0, AT_ONCE
        try:
            while part := left[start : start + size]:
                done = _commit(server, keys, retention, {place: seen[place] for place in part}, change)
                # A round fails only because someone else's succeeded. A smaller one is less in their way.
                if done is None:
                    size = max(1, size // 2)
                else:
                    results |= done
                    start, size = start + len(part), min(2 * size, AT_ONCE)
        except Unavailable as error:
            failure = error
    if failure and not results:
        raise failure
    return [results.get(place) or failure or no_such_alarm(one.id) for place, one in enumerate(seen)]


def _commit(
    server: Server, keys: Keys, retention: Retention, seen: dict[int, SeenAlarm], change: AlarmChange
) -> dict[int, Changed] | None:
    """The results for those that this stream has; or None, with nothing written, if one has just changed."""
    ids = list({one.id for one in seen.values()})
    found = server.call(keys.alarms, "HMGET", keys.alarms, *(id.encode(errors="replace") for id in ids))
    stored = {id: data for id, data in zip(ids, found, strict=True) if data}
    if not stored:
        return {}
    alarms, now = {id: decode_alarm(data) for id, data in stored.items()}, server.now(keys.head)
    boards = Boards.read(server, keys, (alarm.asset for alarm in alarms.values()))
    boards.expire_shelves(now)
    alarms |= {event.alarm.id: event.alarm for event in boards.events if event.alarm.id in alarms}
    results: dict[int, Changed] = {}
    for place, (id, revision) in seen.items():
        if id not in alarms:
            continue
        try:
            if revision is not None:
                check_revision(alarms[id], revision)
            event = change(alarms[id], now)
        except ActionRefused as error:
            results[place] = error
        else:
            boards.apply([event])
            alarms[id] = event.alarm
            results[place] = refusal(event.alarm) if event.refused else event.alarm
    transaction = Transaction(server, keys.head, when_full=True)
    for id, data in stored.items():
        transaction.expect(keys.alarms, id, data)
    boards.write(transaction, retention)
    return results if not boards.events or transaction.commit() is None else None
