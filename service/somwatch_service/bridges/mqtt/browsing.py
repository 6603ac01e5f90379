"""The topics that are in use at a broker."""

import secrets
import time
from contextlib import closing

from somwatch_service.bridges.monitor import SourceFailure
from somwatch_service.bridges.mqtt.connection import MOST_BYTES, MOST_MESSAGES, BrokerConnection
from somwatch_service.bridges.mqtt.topics import TopicPattern
from somwatch_service.bridges.sources_file import MqttBroker

MOST_TOPICS = 20_000


def list_topics(broker: MqttBroker, under: str | None, seconds: float) -> tuple[dict[str, bytes], bool]:
    """Each topic heard within that time, with its last payload, and whether there was room for all."""
    wanted, topics, size = TopicPattern(under or "#").filter, dict[str, bytes](), 0
    with closing(
        BrokerConnection(broker, f"somwatch{secrets.token_hex(7)}", False, lambda: None)
    ) as connection:
        connection.open()
        connection.subscribe(wanted)
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and len(topics) < MOST_TOPICS and size < MOST_BYTES:
            connection.receive(0 if connection.inbox else min(left, 1))
            if connection.failure:
                raise SourceFailure(connection.failure)
            for message, _ in connection.take(MOST_MESSAGES, MOST_BYTES):
                size += len(message.payload) - len(topics.get(message.topic, b""))
                topics[message.topic] = bytes(message.payload)
                connection.acknowledge(message)
    return dict(sorted(topics.items())), left <= 0
