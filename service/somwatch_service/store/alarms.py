"""Finding alarms, and operators' actions on them."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from somwatch.alarms import Action, Alarm, AlarmState, Kind, act
from somwatch.alarms.actions import check_revision, refusal
from somwatch.alarms.conditions import restate
from somwatch.errors import InputError
from somwatch_service.names import check_name
from somwatch_service.store.boards import Boards, decode_alarm, decode_board, member, rank, time_rank
from somwatch_service.store.errors import NotFound
from somwatch_service.store.keys import Keys
from somwatch_service.store.models import ModelRegistry
from somwatch_service.store.records import MAX_PAGE, Asset, Page, Retention, decode_assets
from somwatch_service.store.server import Server
from somwatch_service.store.trails import Evidence, read_trail
from somwatch_service.store.transaction import Transaction


@dataclass(frozen=True)
class AlarmFilter:
    """Open alarms, or with `all` the closed ones too. `since` and `until` apply to `raised_at`."""

    all: bool = False
    asset: str | None = None
    kind: Kind | str | None = None
    fault: str | None = None
    state: AlarmState | str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def matches(self, alarm: Alarm) -> bool:
        return (
            self.asset in (None, alarm.asset)
            and self.kind in (None, alarm.kind)
            and self.fault in (None, alarm.fault)
            and self.state in (None, alarm.state)
            and (self.since is None or alarm.raised_at.timestamp() >= self.since.timestamp())
            and (self.until is None or alarm.raised_at.timestamp() <= self.until.timestamp())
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

    def open(self) -> list[Alarm]:
        """Every alarm that is not in the normal state, newest first."""
        boards = (self._server.call(keys.boards, "HVALS", keys.boards) for keys in self._streams())
        alarms = (alarm for stream in boards for board in stream for alarm in decode_board(board))
        return sorted(alarms, key=rank, reverse=True)

    def page(
        self, filter: AlarmFilter | None = None, cursor: str | None = None, limit: int = 100
    ) -> Page[Alarm]:
        """Alarms, newest first. Active ones have their asset's latest figures."""
        wanted, limit = filter or AlarmFilter(), max(1, min(limit, MAX_PAGE))
        if cursor is not None and not re.fullmatch(r"[0-9.]{16}_[0-9a-f]{16}", cursor):
            raise InputError("The cursor is not one that a page of alarms gave.")
        if wanted.asset is not None:
            check_name("asset", wanted.asset)
        alarms: Iterator[Alarm]
        if wanted.state == AlarmState.NORMAL or (wanted.all and wanted.state is None):
            histories = (self._history(keys, wanted, cursor, limit + 1) for keys in self._streams())
            alarms = heapq.merge(*histories, key=rank, reverse=True)
        else:
            alarms = (alarm for alarm in self.open() if cursor is None or rank(alarm) < cursor)
        found = list(islice((alarm for alarm in alarms if wanted.matches(alarm)), limit + 1))
        return Page(self._restated(found[:limit]), rank(found[limit - 1]) if len(found) > limit else None)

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
        while True:  # a round fails only because someone else's succeeded
            keys, stored = self._find(id)
            alarm, now = decode_alarm(stored), self._server.now(keys.head)
            boards = Boards(self._server, keys, [alarm.asset])
            boards.expire_shelves(now)
            alarm = next((event.alarm for event in boards.events if event.alarm.id == id), alarm)
            if revision is not None:
                check_revision(alarm, revision)
            event = act(alarm, Action(action), by, reason, now, duration_s)
            boards.apply([event])
            transaction = Transaction(self._server, keys.head, when_full=True)
            transaction.expect(keys.alarms, id, stored)
            boards.write(transaction, self._retention)
            if transaction.commit() is None:
                break
        if event.refused:
            raise refusal(alarm)
        return event.alarm

    def _find(self, id: str) -> tuple[Keys, bytes]:
        if re.fullmatch(r"[0-9a-f]{16}", id):
            for keys in self._streams():
                if stored := self._server.call(keys.alarms, "HGET", keys.alarms, id):
                    return keys, stored
        raise NotFound(f"There is no alarm {id!r:.60}.")

    def _restated(self, alarms: list[Alarm]) -> list[Alarm]:
        latest: dict[tuple[str, str], Asset] = {}
        for keys in self._streams():
            if names := {alarm.asset for alarm in alarms if alarm.active and alarm.stream == keys.stream}:
                assets = decode_assets(self._server.call(keys.live, "HMGET", keys.live, *names))
                latest |= {(keys.stream, asset.asset): asset for asset in assets}
        units = {version.label: version.units for version in self._models.catalog().versions}

        def restated(alarm: Alarm) -> Alarm:
            asset = latest.get((alarm.stream, alarm.asset))
            return (
                restate(alarm, asset.verdict, units.get(asset.model, {}))
                if asset and asset.verdict
                else alarm
            )

        return list(map(restated, alarms))

    def _history(self, keys: Keys, wanted: AlarmFilter, cursor: str | None, chunk: int) -> Iterator[Alarm]:
        newest = min(cursor or "~", time_rank(wanted.until) + "~" if wanted.until else "~")
        high = member(wanted.asset, newest).encode()
        low = member(wanted.asset, time_rank(wanted.since) if wanted.since else "").encode()
        scan = "ZREVRANGEBYLEX", keys.order
        while members := self._server.call(keys.order, *scan, b"(" + high, b"[" + low, "LIMIT", 0, chunk):
            ids = (found.rpartition(b"_")[2] for found in members)
            yield from map(
                decode_alarm, filter(None, self._server.call(keys.alarms, "HMGET", keys.alarms, *ids))
            )
            high, chunk = members[-1], MAX_PAGE
