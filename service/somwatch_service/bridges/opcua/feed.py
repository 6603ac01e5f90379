"""An OPC UA source: the server's history of any gap, then its present values, then each change."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from asyncua import Client, ua

from somwatch.errors import InputError
from somwatch.recordings.notes import listed, quoted
from somwatch_service.bridges.monitor import SourceFailure, SourceMonitor, span
from somwatch_service.bridges.opcua.certificates import load_credentials
from somwatch_service.bridges.opcua.changes import NodeChange, by_time, readings_of
from somwatch_service.bridges.opcua.connection import ANSWER_S, connected, parse_node
from somwatch_service.bridges.opcua.cursor import NodeCursor
from somwatch_service.bridges.opcua.history import NodeHistory, in_order
from somwatch_service.bridges.opcua.subscription import NodeWatch
from somwatch_service.bridges.sources_file import OpcuaSource
from somwatch_service.publisher import RETRY_S, Parcel, SourcePublisher
from somwatch_service.store import SourceState, Store, Unavailable

BATCH_CHANGES = 5000
POLL_S = 0.1
NODE_RETRY_S = 10.0


class OpcuaFeed:
    def __init__(self, source: OpcuaSource) -> None:
        load_credentials(source)
        self._source, self._nodes = source, {}
        for sensor, text in source.nodes.items():
            try:
                self._nodes[sensor] = parse_node(text)
            except InputError as error:
                raise InputError(f"For {quoted(sensor)}, {error}") from None

    def run(self, store: Store, monitor: SourceMonitor) -> None:
        asyncio.run(_OpcuaRun(self._source, store, monitor).run(self._nodes))


class _OpcuaRun:
    """One connection's work."""

    def __init__(self, source: OpcuaSource, store: Store, monitor: SourceMonitor) -> None:
        self._source, self._monitor = source, monitor
        self._publisher = SourcePublisher(store, source.title, monitor.status.bridge, self._wait)
        self._cursor = NodeCursor()
        self._held: dict[str, NodeChange] = {}  # each sensor's present value, the longest unsent first

    async def run(self, nodes: Mapping[str, ua.NodeId]) -> None:
        with suppress(msgspec.DecodeError):  # there is none, or the name was an MQTT source's
            self._cursor = msgspec.msgpack.decode(self._publisher.resume() or b"", type=NodeCursor)
        self._cursor.keep_only(nodes)
        async with connected(self._source) as client:
            watch = NodeWatch(client, self._source, nodes, self._monitor)
            await watch.start()
            if not watch.nodes:
                raise SourceFailure("The server has none of its nodes. `somwatch browse` lists those it has.")
            await self._catch_up(client, watch)
            self._monitor.enter(SourceState.CONNECTED)
            retry_at = time.monotonic() + NODE_RETRY_S
            while True:
                await watch.wait(POLL_S)
                if changes := watch.take():
                    # A reply lists all of one node's values, then all of the next one's.
                    await self._send(sorted(changes, key=by_time), watch.server_time)
                elif not watch.failure:
                    await self._send(self._heartbeat(watch))
                self._monitor.check()
                if watch.failure and not watch.changes:
                    raise SourceFailure(watch.failure)
                if time.monotonic() > retry_at and not watch.failure:
                    await watch.add_missing()
                    retry_at = time.monotonic() + NODE_RETRY_S

    def _confirmed_until(self, watch: NodeWatch) -> float:
        """The source time up to which the server has reported every change."""
        return watch.server_time - self._cursor.lag_s - self._source.interval_s - watch.publishing_s

    def _heartbeat(self, watch: NodeWatch) -> list[NodeChange]:
        """One value again, if the server has long had no change to report, so that it does not seem dead.

        All of them would make an extra reading, in which every sensor looks frozen.
        """
        now, last, every_s = self._confirmed_until(watch), self._cursor.time, self._source.heartbeat_s
        if not every_s or last is None or now - last < every_s:
            return []
        return [held._replace(time=now) for held in self._held.values() if held.value is not None][:1]

    async def _present(self, watch: NodeWatch) -> dict[str, NodeChange]:
        """Each node's value as of the newest among their first ones. Later changes stay in `watch`."""
        deadline, complete = time.monotonic() + ANSWER_S, False
        while (left := deadline - time.monotonic()) > 0:
            await watch.wait(min(left, POLL_S))
            self._monitor.check()
            if watch.failure:
                raise SourceFailure(watch.failure)
            if not complete and {change.sensor for change in watch.changes} >= watch.nodes.keys():
                # The server may have been in the middle of a scan, whose rest comes with its next reply.
                deadline, complete = time.monotonic() + 1.5 * watch.publishing_s, True
        changes = watch.take()
        present = {change.sensor: change for change in reversed(changes)}
        newest = max(map(by_time, present.values()), default=0.0)
        for change in changes:
            if change.time <= newest:
                present[change.sensor] = change
            else:
                watch.changes.append(change)
        return present

    async def _catch_up(self, client: Client, watch: NodeWatch) -> None:
        """Fill the gap, and end with one whole reading, since a steady value's own time can be weeks old."""
        present, stamps = await self._present(watch), self._cursor.stamps
        moved = {sensor for sensor, change in present.items() if change.stamp != stamps.get(sensor)}
        missing = {sensor for sensor, change in present.items() if change.value is None}
        turned = (missing ^ self._cursor.missing) & (present.keys() - moved)  # in status alone
        self._held = dict(present)
        if not (moved or turned):
            return
        newest = max(map(by_time, present.values()))
        if stamps and moved.isdisjoint(stamps):  # no value is newer than what the stream has
            newest = max(newest, self._confirmed_until(watch), (self._cursor.time or 0.0) + 1e-3)
        if behind := [
            present[sensor] for sensor in stamps if sensor in moved and present[sensor].stamp > stamps[sensor]
        ]:
            await self._fill(client, watch.nodes, behind, newest)
        await self._send([change._replace(time=newest) for change in present.values()], watch.server_time)

    async def _fill(
        self, client: Client, nodes: Mapping[str, ua.NodeId], behind: Sequence[NodeChange], end: float
    ) -> None:
        """Send what the server recorded of these nodes before `end`, and report what it did not."""
        stamps, hours = dict(self._cursor.stamps), self._source.backfill_hours
        start, earliest = max(stamps.values()), end - 3600 * hours
        histories = [
            NodeHistory(client, sensor, nodes[sensor], after, stamp)
            for _, sensor, _, stamp in behind
            if (after := stamps[sensor] if start >= earliest else earliest) < stamp
        ]

        def lacking() -> list[str]:
            whole = {history.sensor for history in histories if history.whole}
            return [change.sensor for change in behind if change.sensor not in whole]

        first = True
        async for batch in in_order(histories):
            changes = [change for change in batch if change.time < end]
            if first and changes:
                # Their old values must not stand in while the others move, which would look like a fault.
                changes[:0] = [
                    NodeChange(changes[0].time, sensor, None, stamps[sensor]) for sensor in lacking()
                ]
                first = False
            await self._send(changes)
            self._monitor.check()
        if start < earliest:
            self._monitor.gap(
                f"The gap {span(start, end)} is longer than backfill_hours, which is {hours:g}."
            )
        elif lacking():
            self._monitor.gap(f"The server lacks the history of {listed(lacking())} {span(start, end)}.")

    async def _send(self, changes: Sequence[NodeChange], server_time: float | None = None) -> None:
        start = 0
        while start < len(changes):
            end = start + BATCH_CHANGES
            while end < len(changes) and changes[end].time == changes[end - 1].time:
                end += 1  # one reading stays in one piece
            batch, start = changes[start:end], end
            self._cursor.note(batch, server_time)
            for change in batch:
                self._held.pop(change.sensor, None)
                self._held[change.sensor] = change
            parcel = Parcel(list(readings_of(self._source.asset, batch)), self._source.title)
            # In a thread, so that the subscription goes on while Redis is away.
            refusals = await asyncio.to_thread(
                self._publisher.send, [parcel], msgspec.msgpack.encode(self._cursor)
            )
            self._monitor.heard(len(batch), refusals)

    def _wait(self, error: Unavailable) -> None:
        self._monitor.check()
        self._monitor.enter(SourceState.DOWN, str(error))
        self._monitor.idle.wait(RETRY_S)
