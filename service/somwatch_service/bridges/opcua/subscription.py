"""The live values of a source's nodes."""

import asyncio
import time
from collections.abc import Mapping

from asyncua import Client, ua

from somwatch.recordings.notes import quoted
from somwatch.values import OPC_UA_UNCERTAIN
from somwatch_service.bridges.monitor import SourceMonitor
from somwatch_service.bridges.opcua.changes import NodeChange, change_of, raw_value, status_code
from somwatch_service.bridges.opcua.connection import ANSWER_S, NODES_AT_ONCE, on_server
from somwatch_service.bridges.sources_file import OpcuaSource

LONGEST_PUBLISHING_S = 0.5
KEEPALIVE_S = 2.0
QUEUE = 5000  # values of one node between two replies. The standard's default is only the last
MOST_CHANGES = 500_000  # held while Redis is away. Beyond that it is left to the server's history
_OVERFLOW = 0x480  # in a status: the node's queue was full before this value


class NodeWatch:
    """Collects changes as they come, until `failure` is set.

    It reads the server's replies itself, since asyncua's own subscription hides their numbers, the
    keep-alives, and where one reply ends.
    """

    def __init__(
        self, client: Client, source: OpcuaSource, nodes: Mapping[str, ua.NodeId], monitor: SourceMonitor
    ) -> None:
        self._client, self._source, self._monitor = client, source, monitor
        self._wanted, self._sensors = nodes, list(nodes)
        self._handles = {sensor: handle for handle, sensor in enumerate(nodes, 1)}
        self.nodes: dict[str, ua.NodeId] = {}  # those that the server has accepted
        self.changes: list[NodeChange] = []
        self.failure: str | None = None
        self.server_time = 0.0  # of its last reply
        self.publishing_s = min(source.interval_s, LONGEST_PUBLISHING_S)
        self._patience_s, self._answered = ANSWER_S, time.monotonic()
        self._arrival = asyncio.Event()
        self._split: list[NodeChange] = []  # the parts so far of a reply that takes several messages
        self._number: int | None = None
        self._stamps: dict[str, float] = {}
        self._newest = 0.0
        self._unwell: dict[str, str] = {}
        self._id = 0

    async def start(self) -> None:
        count = round(KEEPALIVE_S / self.publishing_s)
        wanted = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * self.publishing_s,
            RequestedLifetimeCount=30 * count,
            RequestedMaxKeepAliveCount=count,
            MaxNotificationsPerPublish=10_000,
            PublishingEnabled=True,
        )
        given = await self._client.uaclient.create_subscription(wanted, self._on_publish)
        self._id, self.publishing_s = given.SubscriptionId, given.RevisedPublishingInterval / 1000
        self._patience_s = ANSWER_S + 2 * self.publishing_s * given.RevisedMaxKeepAliveCount
        self._monitor.notes("values", [])
        await self.add_missing()

    async def add_missing(self) -> None:
        """Subscribe to the nodes that the server has not accepted yet. A PLC may still be loading them."""
        if not (missing := [sensor for sensor in self._sensors if sensor not in self.nodes]):
            return
        namespaces = await self._client.get_namespace_array()
        found = {sensor: node for sensor in missing if (node := on_server(self._wanted[sensor], namespaces))}
        refused = {sensor: "no such namespace" for sensor in missing if sensor not in found}
        for start in range(0, len(found), NODES_AT_ONCE):
            part = list(found)[start : start + NODES_AT_ONCE]
            request = ua.CreateMonitoredItemsParameters(
                SubscriptionId=self._id,
                TimestampsToReturn=ua.TimestampsToReturn.Both,
                ItemsToCreate=[self._item(sensor, found[sensor]) for sensor in part],
            )
            results = await self._client.uaclient.create_monitored_items(request)
            for sensor, result in zip(part, results, strict=True):
                if result.StatusCode.is_good():
                    self.nodes[sensor] = found[sensor]
                else:
                    refused[sensor] = result.StatusCode.name
        self._monitor.mistakes(
            "nodes",
            [
                f"The server refuses {self._source.nodes[sensor]!r:.200} for {quoted(sensor)}: {why}."
                for sensor, why in refused.items()
            ],
        )

    async def wait(self, seconds: float) -> None:
        """Until something comes, at most this long."""
        timer = asyncio.get_running_loop().call_later(seconds, self._arrival.set)
        await self._arrival.wait()
        timer.cancel()
        self._arrival.clear()
        if time.monotonic() - self._answered > self._patience_s:
            self._fail(f"The server has been silent for {self._patience_s:.0f} s.")

    def take(self) -> list[NodeChange]:
        taken, self.changes = self.changes, []
        return taken

    def _item(self, sensor: str, node: ua.NodeId) -> ua.MonitoredItemCreateRequest:
        return ua.MonitoredItemCreateRequest(
            ItemToMonitor=ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value),
            MonitoringMode=ua.MonitoringMode.Reporting,
            RequestedParameters=ua.MonitoringParameters(
                ClientHandle=self._handles[sensor],
                SamplingInterval=1000 * self._source.interval_s,
                QueueSize=QUEUE,
                DiscardOldest=True,
            ),
        )

    def _on_publish(self, result: ua.PublishResult) -> None:
        self._answered, message = time.monotonic(), result.NotificationMessage
        for data in message.NotificationData or ():
            if isinstance(data, ua.StatusChangeNotification):
                self._fail(f"The connection to the server was lost: {data.Status.name}.")
        # Starting over is what fills the hole from the history. The numbers go round to 1.
        if self._number and message.SequenceNumber > self._number + 1:
            self._fail("Some of the server's messages went missing.")
        if self.failure:
            return
        self.server_time = message.PublishTime.timestamp()
        if not message.NotificationData:  # a keep-alive, which bears the next message's number
            return
        self._number = message.SequenceNumber
        for data in message.NotificationData:
            if isinstance(data, ua.DataChangeNotification):
                self._note(data.MonitoredItems or [])
        if not result.MoreNotifications:
            self.changes += self._split
            self._split = []
            self._arrival.set()
        if len(self.changes) + len(self._split) > MOST_CHANGES:
            self._fail(f"Over {MOST_CHANGES:,} values were waiting for Redis.")

    def _note(self, items: list[ua.MonitoredItemNotification]) -> None:
        before, overflowed = dict(self._unwell), None
        for item in items:
            sensor, code = self._sensors[item.ClientHandle - 1], status_code(item.Value)
            change = change_of(sensor, item.Value, self._stamps.get(sensor))
            if sensor not in self._stamps:  # no change, but a present value, whose time can be weeks old
                change = change._replace(time=max(change.time, self._newest))
            self._stamps[sensor], self._newest = change.stamp, max(change.stamp, self._newest)
            self._split.append(change)
            if change.value is not None:
                self._unwell.pop(sensor, None)
            elif code >= OPC_UA_UNCERTAIN:
                self._unwell[sensor] = ua.StatusCode(ua.UInt32(code & 0xFFFF0000)).name
            else:
                self._unwell[sensor] = "empty" if raw_value(item.Value) is None else "not a single number"
            if code & _OVERFLOW == _OVERFLOW:
                overflowed = sensor
        if overflowed:
            self._monitor.gap(f"The server's queue for {quoted(overflowed)} overflowed. Raise interval_s.")
        if self._unwell != before:
            self._monitor.notes("values", [f"{quoted(name)} is {why}." for name, why in self._unwell.items()])

    def _fail(self, why: str) -> None:
        self.failure = self.failure or why
        self._arrival.set()
