"""An MQTT source: a lasting session, whose messages are acknowledged only once they are in Redis."""

import secrets
import time
from contextlib import closing, suppress
from hashlib import blake2b

import msgspec
from paho.mqtt.client import MQTTMessage

from somwatch.errors import InputError
from somwatch.recordings.notes import counted, quoted
from somwatch_service.bridges.monitor import SourceFailure, SourceMonitor, StoodDown, span
from somwatch_service.bridges.mqtt.connection import WINDOW, BrokerConnection, tls_context
from somwatch_service.bridges.mqtt.payloads import PayloadReader
from somwatch_service.bridges.mqtt.session import PACKET_IDS, SessionCursor
from somwatch_service.bridges.sources_file import MqttSource
from somwatch_service.publisher import RETRY_S, Parcel, SourcePublisher
from somwatch_service.store import SourceState, Store, Unavailable

BATCH_MESSAGES, BATCH_BYTES = 1000, 4 << 20
POLL_S = 0.1


class MqttFeed:
    def __init__(self, source: MqttSource) -> None:
        tls_context(source)
        self._source = source

    def run(self, store: Store, monitor: SourceMonitor) -> None:
        _MqttRun(self._source, store, monitor).run()


class _MqttRun:
    """One connection's work."""

    def __init__(self, source: MqttSource, store: Store, monitor: SourceMonitor) -> None:
        self._source, self._monitor = source, monitor
        self._reader = PayloadReader(source, monitor.saw)
        self._publisher = SourcePublisher(store, source.title, monitor.status.bridge, self._wait)
        self._connection: BrokerConnection | None = None
        self._subscribed_before = False

    def run(self) -> None:
        self._cursor = self._resume()
        # Before the broker learns the client's id, or a kill would leave it queueing for nobody.
        self._publisher.send([], msgspec.json.encode(self._cursor))
        connection = BrokerConnection(self._source, self._cursor.client_id, True, self._monitor.check)
        with closing(connection):
            connection.open()
            self._connection = connection
            try:
                self._subscribe(connection)
                while not connection.failure:
                    self._monitor.check()
                    connection.receive(0 if connection.inbox else POLL_S, BATCH_MESSAGES)
                    self._forward(connection)
                raise SourceFailure(connection.failure)
            except (SourceFailure, StoodDown):
                while connection.inbox:  # those with QoS 0 will not come again
                    self._forward(connection)
                raise

    def _resume(self) -> SessionCursor:
        # Random, so that a second somwatch with a copy of the file cannot take this one's messages.
        cursor = SessionCursor(f"somwatch{secrets.token_hex(7)}")
        with suppress(msgspec.DecodeError):  # there is none, or the name was an OPC UA source's
            cursor = msgspec.json.decode(self._publisher.resume() or b"", type=SessionCursor)
        cursor.client_id = self._source.client_id or cursor.client_id
        return cursor

    def _subscribe(self, connection: BrokerConnection) -> None:
        # Again, since a bridge that has just been thrown out of this session may have written meanwhile.
        self._cursor = cursor = self._resume()
        wanted, away = self._source.pattern.filter, span(cursor.heard_at, time.time())
        if not connection.resumed:
            cursor.begin_again()
            if cursor.heard_at:
                self._monitor.gap(f"The broker lost the session, and with it any messages {away}.")
        self._subscribed_before = connection.resumed and cursor.filter == wanted
        granted = connection.subscribe(wanted, instead_of=cursor.filter)
        if connection.resumed and cursor.unqueued:
            self._monitor.gap(f"Any messages with QoS 0 {away} are lost, since brokers do not queue them.")
        if cursor.filter != wanted:
            cursor.heard_at = None
        cursor.filter, cursor.unqueued = wanted, not granted
        self._publisher.send([], msgspec.json.encode(cursor))
        self._show_state()

    def _show_state(self) -> None:
        if self._cursor.heard_at:
            self._monitor.enter(SourceState.CONNECTED)
        else:
            self._monitor.enter(
                SourceState.WAITING,
                f"Connected, but nothing has come on {quoted(self._source.topic)} yet. "
                f"`somwatch browse {self._source.shown_url}` lists the topics in use.",
            )

    def _forward(self, connection: BrokerConnection) -> None:
        if not (batch := connection.take(BATCH_MESSAGES, BATCH_BYTES)):
            return
        cursor, parcels, missed = self._cursor, [], 0
        for message, arrived in batch:
            if message.qos:
                missed += cursor.missed_before(message.mid, message.dup, WINDOW)
            elif not (cursor.unqueued or message.retain):
                cursor.unqueued = True
                self._monitor.notes("qos", ["Messages come with QoS 0, so any outage loses some. Use QoS 1."])
            if parcel := self._parcel(message, arrived):
                parcels.append(parcel)
        if missed:  # said before the cursor moves past it
            self._monitor.gap(_dropped(missed))
        if parcels:
            cursor.heard_at = batch[-1][1]
        refusals = self._publisher.send(parcels, msgspec.json.encode(cursor))
        for message, _ in batch:
            connection.acknowledge(message)
        if parcels:
            self._monitor.heard(len(parcels), refusals)
        self._show_state()

    def _parcel(self, message: MQTTMessage, arrived: float) -> Parcel | None:
        # Subscribing again brings every retained message again, though the session has missed nothing.
        if message.retain and self._subscribed_before and not message.dup:
            return None
        topic, payload = message.topic, bytes(message.payload)
        receipt = blake2b(b"%d %b\0%b" % (message.mid, topic.encode(), payload), digest_size=8).digest()
        try:
            readings, refusal = self._reader.readings(topic, payload, arrived), None
        except InputError as error:
            readings, refusal = [], str(error)
        if not (readings or refusal):
            return None
        return Parcel(readings, f"Topic {quoted(topic)}", payload, refusal, receipt, message.dup)

    def _wait(self, error: Unavailable) -> None:
        """Redis is away. Keep the connection alive, and hold what comes."""
        self._monitor.check()
        self._monitor.enter(SourceState.DOWN, str(error))
        deadline = time.monotonic() + RETRY_S
        while (left := deadline - time.monotonic()) > 0:
            (self._connection.receive if self._connection else time.sleep)(left)


def _dropped(missed: int) -> str:
    when = span(None, time.time())
    # The ids go round, so a long jump ahead looks like a short one back, and any count may lack whole rounds.
    what = f"dropped {counted(missed, 'message')} or more {when}"
    if missed > PACKET_IDS // 2:
        what = f"dropped many messages {when}, or has restarted from an old save"
    return f"The broker {what}. Its queue may be too short: in mosquitto, raise max_queued_messages."
