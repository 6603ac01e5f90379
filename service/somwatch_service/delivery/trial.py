"""A test message to each receiver, by the same way as an alarm but past the outbox."""

import secrets
from collections.abc import Iterator
from datetime import datetime

import msgspec

from somwatch.alarms import Alarm, AlarmEvent, AlarmState, Kind
from somwatch.alarms.alarm import record
from somwatch_service.delivery import sending, wording
from somwatch_service.delivery.attempt import Attempt
from somwatch_service.delivery.webhooks import WebhookRoute
from somwatch_service.worker_options import WorkerOptions


def try_each(options: WorkerOptions, now: datetime) -> Iterator[tuple[str, Attempt]]:
    """Each receiver's name, and how it went."""
    for channel in options.channels():
        message = wording.trial(str(channel.selection), options.public_url)
        yield channel.name, sending.send(sending.Order(channel.url, message, options.ca_file))
    for webhook in options.receivers():
        event = _harmless_event(now)
        yield webhook.name, WebhookRoute(webhook, options.ca_file).post(event.id, msgspec.json.encode(event))


def _harmless_event(now: datetime) -> AlarmEvent:
    """It has every field, and is about an alarm that is closed."""
    alarm = Alarm(
        id=secrets.token_hex(8),
        stream="test",
        asset="test",
        kind=Kind.UNKNOWN,
        message="Test message from somwatch.",
        state=AlarmState.NORMAL,
        active=False,
        raised_at=now,
        created_at=now,
        updated_at=now,
    )
    return record("test", alarm, alarm, now)
