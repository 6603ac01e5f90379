"""One connection to a broker, driven by the caller's thread."""

import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage, WebsocketConnectionError
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from somwatch.errors import InputError
from somwatch.recordings.notes import quoted
from somwatch_service.bridges.monitor import SourceFailure
from somwatch_service.bridges.sources_file import MqttBroker
from somwatch_service.store.inlet import RECEIPTS_KEPT

KEEPALIVE_S = 15
ANSWER_S = 10.0
SESSION_S = 7 * 86_400  # how long the broker keeps the session of a bridge that is away
WINDOW = RECEIPTS_KEPT  # messages that the broker may send ahead of their acknowledgements
MOST_MESSAGES, MOST_BYTES = 100_000, 64 << 20  # held while Redis is away. Beyond that the broker must queue
_UNSUPPORTED_VERSION = 0x84


class _OlderBroker(SourceFailure):
    pass


def tls_context(broker: MqttBroker) -> ssl.SSLContext | None:
    """The broker's certificate and name are always checked."""
    if not broker.encrypted:
        return None
    files = broker.ca_certificate
    try:
        context = ssl.create_default_context(cafile=broker.ca_certificate)
        if files := broker.certificate:
            context.load_cert_chain(files, broker.key, password="")  # or it would prompt for one
    except OSError as error:
        raise InputError(
            f"{files} cannot be used. Certificates must be PEM, and a key must match and have no password: "
            f"{error.strerror}"
        ) from None
    return context


class BrokerConnection:
    """`inbox` holds messages with their times of arrival, and `resumed` whether the session was still there.

    It is never reconnected, since an acknowledgement on a later connection could be taken for another
    message's. With `lasting`, the broker keeps the session and queues for it.
    """

    def __init__(self, broker: MqttBroker, client_id: str, lasting: bool, check: Callable[[], None]) -> None:
        self._broker, self._client_id, self._lasting, self._check = broker, client_id, lasting, check
        self.inbox: deque[tuple[MQTTMessage, float]] = deque()
        self.resumed = False
        self.failure: str | None = None
        self._bytes = 0
        self._answer: ReasonCode | None = None
        self._client: Client | None = None

    def open(self) -> None:
        try:
            self._open(self._broker.version != "3.1.1")
        except _OlderBroker:
            if self._broker.version:
                raise
            self._open(False)

    def subscribe(self, filter: str, instead_of: str | None = None) -> int:
        """Gives the QoS that the broker granted."""
        assert self._client
        if instead_of not in (None, filter):
            self._client.unsubscribe(instead_of)
        self._client.subscribe(filter, qos=1)
        if (answer := self._await_answer()).is_failure:
            raise SourceFailure(f"The broker refused the subscription to {quoted(filter)}: {answer}.")
        return int(answer.value)

    def receive(self, wait_s: float, most: int = MOST_MESSAGES) -> None:
        """Wait for a message, then take what else has come. Sets `failure` when the connection ends."""
        assert self._client
        if self.failure or len(self.inbox) >= MOST_MESSAGES or self._bytes >= MOST_BYTES:
            time.sleep(wait_s)
            return
        client, link = self._client, self._client.socket()
        # Not the client's own loop, which fails in a process with over 1,024 files open.
        if link and not (hasattr(link, "pending") and link.pending()):  # TLS may hold bytes back
            with DefaultSelector() as selector:
                selector.register(link, EVENT_READ | EVENT_WRITE * client.want_write())
                selector.select(wait_s)
        count, ended = len(self.inbox), client.loop_read()
        while not ended and count < len(self.inbox) < most and self._bytes < MOST_BYTES:
            count, ended = len(self.inbox), client.loop_read()
        if ended or client.loop_write() or client.loop_misc():
            self.failure = self.failure or "The connection to the broker was lost."

    def take(self, most: int, most_bytes: int) -> list[tuple[MQTTMessage, float]]:
        taken: list[tuple[MQTTMessage, float]] = []
        left = self._bytes - most_bytes
        while self.inbox and len(taken) < most and self._bytes > left:
            taken.append(self.inbox.popleft())
            self._bytes -= len(taken[-1][0].payload)
        return taken

    def acknowledge(self, message: MQTTMessage) -> None:
        if self._client and not self.failure:
            self._client.ack(message.mid, message.qos)

    def close(self) -> None:
        if self._client and (link := self._client.socket()):
            self._client.disconnect()
            with suppress(OSError):
                link.close()
        self._client = None

    def _open(self, version_5: bool) -> None:
        broker, self.failure = self._broker, None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if version_5 else not self._lasting,
            protocol=MQTTProtocolVersion.MQTTv5 if version_5 else MQTTProtocolVersion.MQTTv311,
            transport="websockets" if broker.parts.scheme.startswith("ws") else "tcp",
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.ws_set_options(broker.parts.path or "/mqtt")
        client.username_pw_set(broker.user, broker.secret())
        if context := tls_context(broker):
            client.tls_set_context(context)
        options: dict[str, Any] = {}
        if version_5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval, properties.ReceiveMaximum = SESSION_S * self._lasting, WINDOW
            options = {"clean_start": not self._lasting, "properties": properties}
        try:
            client.connect(broker.parts.hostname or "", broker.port, KEEPALIVE_S, **options)
        except ssl.SSLCertVerificationError as error:
            raise SourceFailure(
                f"The broker's certificate is not trusted: {error.verify_message.rstrip('.')}. "
                "Check ca_certificate, and the host's name in the URL."
            ) from None
        except (OSError, WebsocketConnectionError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SourceFailure(f"Cannot connect to {broker.shown_url}: {cause}.") from None
        try:
            answer = self._await_answer()
        except SourceFailure:
            raise SourceFailure(
                f"{broker.shown_url} did not answer as an MQTT broker. Check the port, and whether it wants "
                'TLS, a client certificate or version = "3.1.1".'
            ) from None
        if answer.is_failure:
            kind = _OlderBroker if answer.value == _UNSUPPORTED_VERSION else SourceFailure
            raise kind(f"The broker refused the connection: {answer}.")

    def _await_answer(self) -> ReasonCode:
        self._answer, deadline = None, time.monotonic() + ANSWER_S
        while self._answer is None:
            self._check()
            if self.failure or time.monotonic() > deadline:
                raise SourceFailure(self.failure or "The broker does not answer.")
            self.receive(0.1)
        return self._answer

    def _on_connect(
        self, _: Client, __: object, flags: ConnectFlags, reason: ReasonCode, ___: object
    ) -> None:
        self._answer, self.resumed = reason, flags.session_present

    def _on_subscribe(self, _: Client, __: object, ___: int, reasons: list[ReasonCode], ____: object) -> None:
        self._answer = reasons[0]

    def _on_message(self, _: Client, __: object, message: MQTTMessage) -> None:
        self.inbox.append((message, time.time()))
        self._bytes += len(message.payload)

    def _on_disconnect(self, _: Client, __: object, flags: Any, reason: ReasonCode, ___: object) -> None:
        if flags.is_disconnect_packet_from_server:
            self.failure = f"The broker ended the connection: {reason}."
