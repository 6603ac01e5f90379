"""Finding alarms, and operators' actions on them."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

from somwatch.alarms import Action, Alarm, AlarmState, Kind, Outcome, act
from somwatch.alarms.actions import add_note, check_action, set_outcome
from somwatch.alarms.alarm import AWAITING, acknowledger
from somwatch.alarms.conditions import restate
from somwatch.alarms.triage import AlarmCounts, by_cause, count_alarms, gravity
from somwatch.errors import InputError
from somwatch_service.names import check_name
from somwatch_service.store.alarm_changes import AlarmChange, Changed, SeenAlarm, change_alarms, no_such_alarm
from somwatch_service.store.boards import decode_alarm, decode_board, member, rank, time_rank
from somwatch_service.store.errors import NotFound
from somwatch_service.store.keys import Keys
from somwatch_service.store.models import ModelRegistry
from somwatch_service.store.records import MAX_PAGE, Asset, Page, Retention, decode_assets
from somwatch_service.store.search import AlarmNames, NameSearch
from somwatch_service.store.server import Server
from somwatch_service.store.trails import Evidence, read_trail

_RANK = r"[0-9.]{16}_[0-9a-f]{16}"


@dataclass(frozen=True)
class AlarmFilter:
    """Open alarms, or with `all` the closed ones too. `since` and `until` apply to `raised_at`.

    `search` looks in the names of the asset, the fault, the failed sensors and who dealt with the alarm.
    """

    all: bool = False
    asset: str | None = None
    kind: Kind | str | None = None
    fault: str | None = None
    state: AlarmState | str | None = None
    since: datetime | None = None
    until: datetime | None = None
    search: str | None = None
    awaiting: bool = False  # only those that await acknowledgement
    outcome: Outcome | None = None

    @property
    def takes_closed(self) -> bool:
        return not self.awaiting and (self.state == AlarmState.NORMAL or (self.all and self.state is None))

    @cached_property
    def names(self) -> NameSearch:
        return NameSearch(self.search)

    def matches(self, alarm: Alarm) -> bool:
        return (
            self.asset in (None, alarm.asset)
            and self.kind in (None, alarm.kind)
            and self.fault in (None, alarm.fault)
            and self.state in (None, alarm.state)
            and self.outcome in (None, alarm.outcome)
            and (not self.awaiting or alarm.state in AWAITING)
            and (self.since is None or alarm.raised_at.timestamp() >= self.since.timestamp())
            and (self.until is None or alarm.raised_at.timestamp() <= self.until.timestamp())
            and self.names.finds(alarm)
        )


class Alarms:
    def __init__(
        self,
        server: Server,
        streams: Callable[[], Sequence[Keys]],
        models: ModelRegistry,
        retention: Retention,
    ) -> None:
        self._server, self._streams, self._models, self._retention = server, streams, models, retention
        self._last_read: tuple[object, list[Alarm]] = None, []
        self._names: defaultdict[str, AlarmNames] = defaultdict(AlarmNames)

    def open(self) -> list[Alarm]:
        """Every alarm that is not in the normal state, newest first."""
        # Every dashboard asks several times a second. No board changes without an event.
        streams = self._streams()
        tips = [self._server.call(k.events, "XREVRANGE", k.events, "+", "-", "COUNT", 1) for k in streams]
        sizes = [self._server.call(keys.boards, "HLEN", keys.boards) for keys in streams]
        read_at, alarms = self._last_read
        if read_at != (tips, sizes) or any(size and not tip for tip, size in zip(tips, sizes, strict=True)):
            alarms = self._read_boards("HVALS")
            self._last_read = (tips, sizes), alarms
        return list(alarms)

    def counts(self) -> AlarmCounts:
        return count_alarms(self.open())

    def page(
        self, filter: AlarmFilter | None = None, cursor: str | None = None, limit: int = 100
    ) -> Page[Alarm]:
        """Alarms, newest first. Active ones have their asset's latest figures."""
        wanted, limit = filter or AlarmFilter(), max(1, min(limit, MAX_PAGE))
        _check(wanted, cursor, _RANK)
        alarms: Iterator[Alarm]
        if wanted.takes_closed:
            histories = (self._history(keys, wanted, cursor, limit + 1) for keys in self._streams())
            alarms = heapq.merge(*histories, key=rank, reverse=True)
        else:
            alarms = (alarm for alarm in self._open_of(wanted) if cursor is None or rank(alarm) < cursor)
        found = list(islice(alarms, limit + 1))
        return Page(self._restated(found[:limit]), rank(found[limit - 1]) if len(found) > limit else None)

    def worst(
        self, wanted: AlarmFilter, cursor: str | None = None, limit: int = 100, *, grouped: bool = False
    ) -> Page[list[Alarm]]:
        """Open alarms, worst and then newest first: each alone, or `grouped` with those of the same cause.

        The first of each group, its oldest, has its asset's latest figures.
        """
        _check(wanted, cursor, "[0-9]{2}_" + _RANK)
        if wanted.takes_closed:
            raise InputError("Only open alarms can be listed worst first.")
        alarms, limit = self._open_of(wanted), max(1, min(limit, MAX_PAGE))
        groups = by_cause(alarms) if grouped else ([alarm] for alarm in alarms)
        ranked = ((f"{99 - gravity(group[0])}_{rank(group[0])}", group) for group in groups)
        found = heapq.nlargest(limit + 1, (each for each in ranked if cursor is None or each[0] < cursor))
        firsts = self._restated([group[0] for _, group in found[:limit]])
        return Page(
            [[first, *group[1:]] for first, (_, group) in zip(firsts, found, strict=False)],
            found[limit - 1][0] if len(found) > limit else None,
        )

    def get(self, id: str) -> Alarm:
        return self._restated([decode_alarm(self._find(id)[1])])[0]

    def evidence(self, id: str) -> Evidence:
        keys, stored = self._find(id)
        trail = read_trail(self._server, keys, keys.evidence(id))
        if not len(trail.times):
            raise NotFound(
                f"Alarm {id} has no evidence: it is kept for open alarms and the latest closed ones, "
                "as far as Redis has room."
            )
        return Evidence(decode_alarm(stored), trail)

    def act(
        self,
        id: str,
        action: Action,
        by: str,
        reason: str = "",
        duration_s: float | None = None,
        revision: int | None = None,
    ) -> Alarm:
        """Carry out an operator's action and record it, even if the alarm's state then refuses it.

        `revision` is the one that the operator saw.
        """
        return self._change(SeenAlarm(id, revision), _acting(Action(action), by, reason, duration_s))

    def act_on_many(
        self,
        seen: Sequence[SeenAlarm],
        action: Action,
        by: str,
        reason: str = "",
        duration_s: float | None = None,
    ) -> list[Changed]:
        """As `act` on each, with its refusal as its result."""
        change = _acting(action, by, reason, duration_s)
        return change_alarms(self._server, self._streams(), self._retention, seen, change)

    def add_note(self, id: str, text: str, by: str) -> Alarm:
        return self._change(SeenAlarm(id), lambda alarm, now: add_note(alarm, text, by, now))

    def set_outcome(self, id: str, outcome: Outcome | None, by: str, reason: str = "") -> Alarm:
        return self._change(SeenAlarm(id), lambda alarm, now: set_outcome(alarm, outcome, by, reason, now))

    def _change(self, seen: SeenAlarm, change: AlarmChange) -> Alarm:
        (result,) = change_alarms(self._server, self._streams(), self._retention, [seen], change)
        if isinstance(result, Exception):
            raise result
        return result

    def _open_of(self, wanted: AlarmFilter) -> list[Alarm]:
        alarms = self.open() if wanted.asset is None else self._read_boards("HMGET", wanted.asset)
        return list(filter(wanted.matches, alarms))

    def _read_boards(self, command: str, *assets: str) -> list[Alarm]:
        boards = (self._server.call(keys.boards, command, keys.boards, *assets) for keys in self._streams())
        alarms = chain.from_iterable(map(decode_board, filter(None, chain.from_iterable(boards))))
        return sorted(alarms, key=rank, reverse=True)

    def _find(self, id: str) -> tuple[Keys, bytes]:
        if re.fullmatch(r"[0-9a-f]{16}", id):
            for keys in self._streams():
                if stored := self._server.call(keys.alarms, "HGET", keys.alarms, id):
                    return keys, stored
        raise no_such_alarm(id)

    def _restated(self, alarms: list[Alarm]) -> list[Alarm]:
        latest: dict[tuple[str, str], Asset] = {}
        for keys in self._streams():
            if names := {alarm.asset for alarm in alarms if alarm.active and alarm.stream == keys.stream}:
                assets = decode_assets(self._server.call(keys.live, "HMGET", keys.live, *names))
                latest |= {(keys.stream, asset.asset): asset for asset in assets}
        terms = {each.label: (each.units, each.states) for each in self._models.catalog().versions}

        def restated(alarm: Alarm) -> Alarm:
            if (who := acknowledger(alarm)) != alarm.acknowledged_by:
                alarm = replace(alarm, acknowledged_by=who)
            asset = latest.get((alarm.stream, alarm.asset))
            return (
                restate(alarm, asset.verdict, *terms.get(asset.model, ({}, {})))
                if asset and asset.verdict
                else alarm
            )

        return list(map(restated, alarms))

    def _history(self, keys: Keys, wanted: AlarmFilter, cursor: str | None, chunk: int) -> Iterator[Alarm]:
        newest = min(cursor or "~", time_rank(wanted.until) + "~" if wanted.until else "~")
        oldest = time_rank(wanted.since) if wanted.since else ""
        ranks: Iterator[str]
        if wanted.asset is None and (wanted.names or wanted.outcome):
            named = self._names[keys.stream].ranks(self._server, keys, wanted.names, wanted.outcome)
            ranks = (each for each in named if oldest <= each < newest)
        else:
            ranks = self._ranks(keys, wanted.asset, oldest, newest, chunk)
        while ids := [each.rpartition("_")[2] for each in islice(ranks, chunk)]:
            stored = filter(None, self._server.call(keys.alarms, "HMGET", keys.alarms, *ids))
            yield from filter(wanted.matches, map(decode_alarm, stored))
            chunk = MAX_PAGE

    def _ranks(self, keys: Keys, asset: str | None, oldest: str, newest: str, chunk: int) -> Iterator[str]:
        high, low = member(asset, newest).encode(), member(asset, oldest).encode()
        scan = "ZREVRANGEBYLEX", keys.order
        while members := self._server.call(keys.order, *scan, b"(" + high, b"[" + low, "LIMIT", 0, chunk):
            yield from map(bytes.decode, members)
            high, chunk = members[-1], MAX_PAGE


def _check(wanted: AlarmFilter, cursor: str | None, pattern: str) -> None:
    if cursor is not None and not re.fullmatch(pattern, cursor):
        raise InputError("The cursor is not one that a page of alarms in this order gave.")
    if wanted.asset is not None:
        check_name("asset", wanted.asset)


def _acting(action: Action, by: str, reason: str, duration_s: float | None) -> AlarmChange:
    check_action(action, by, reason, duration_s)
    return lambda alarm, now: act(alarm, action, by, reason, now, duration_s)
