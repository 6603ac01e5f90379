"""What a server recorded while the bridge was away."""

from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from asyncua import Client, ua

from somwatch_service.bridges.opcua.changes import NodeChange, by_time, change_of, status_code

PAGE = 500  # values of one node in one reply
_NO_VALUE = (ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported)


class NodeHistory:
    """One node's values after the time `after`, up to and with `until`, a page at a time.

    `whole` is whether the server's record reached back to `after`, and could be read to the end.
    """

    def __init__(self, client: Client, sensor: str, node: ua.NodeId, after: float, until: float) -> None:
        self._node, self.sensor = client.get_node(node), sensor
        self._after, self._until = after, until
        self.page: deque[NodeChange] = deque()
        self.more, self.whole = True, False
        self._first = True

    async def turn_page(self) -> None:
        try:
            values, self.more = await self._read()
        except ua.UaStatusCodeError:  # it keeps none, or not for this user
            self.more = self.whole = False
            return
        changes = [change_of(self.sensor, data) for data in values if status_code(data) not in _NO_VALUE]
        if self._first:
            self.whole, self._first = any(change.time <= self._after for change in changes), False
        self.page += sorted((c for c in changes if self._after < c.time <= self._until), key=by_time)
        if self.page:
            self._after = self.page[-1].time
        elif self.more:  # a page that brings nothing new would be asked for without end
            self.more, self.whole = False, self.whole and any(c.time > self._until for c in changes)
        self.more &= self._after < self._until

    async def _read(self) -> tuple[Sequence[ua.DataValue], bool]:
        # A millisecond wider, since the server's times are finer than those that were read from it.
        start, end = (datetime.fromtimestamp(at, UTC) for at in (self._after - 1e-3, self._until + 1e-3))
        details = ua.ReadRawModifiedDetails(
            IsReadModified=False, StartTime=start, EndTime=end, NumValuesPerNode=PAGE, ReturnBounds=True
        )
        result = await self._node.history_read(details)
        result.StatusCode.check()
        if result.ContinuationPoint:
            # A server may have just one, and every node is being read in turn. So each page is a new request.
            wanted = ua.HistoryReadValueId(
                NodeId=self._node.nodeid, ContinuationPoint=result.ContinuationPoint
            )
            release = ua.HistoryReadParameters(
                HistoryReadDetails=details, ReleaseContinuationPoints=True, NodesToRead=[wanted]
            )
            with suppress(ua.UaStatusCodeError):
                await self._node.session.history_read(release)
        values = getattr(result.HistoryData, "DataValues", None) or []
        return values, bool(result.ContinuationPoint) or len(values) >= PAGE


async def in_order(histories: Sequence[NodeHistory]) -> AsyncIterator[list[NodeChange]]:
    """The changes of all nodes by time, in batches, with no more than a page of each in memory."""
    while True:
        for history in histories:
            if history.more and not history.page:
                await history.turn_page()
        horizon = min((history.page[-1].time for history in histories if history.more), default=float("inf"))
        batch = []
        for history in histories:
            while history.page and history.page[0].time <= horizon:
                batch.append(history.page.popleft())
        if not batch:
            return
        yield sorted(batch, key=by_time)
