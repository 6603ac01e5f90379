"""Posting one event to a webhook: signed, and within a time limit."""

import base64
import hmac
import logging
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import httpx

from somwatch.alarms import AlarmEvent
from somwatch_service.delivery.attempt import Attempt, answered
from somwatch_service.delivery.time_limit import Trace, within
from somwatch_service.delivery.trust import trusted
from somwatch_service.store.outbox import Deliveries, Waiting
from somwatch_service.worker_options import Webhook

TIMEOUT_S = 10.0
UNVERIFIED = (400, 401, 403)  # what receivers answer to a signature that does not match
CONVINCING = 2  # deliveries in a row that needed the second key; one could be a receiver that just recovered

logging.getLogger("httpx").setLevel(logging.WARNING)  # below this it logs each URL, token and all
logging.getLogger("httpcore").setLevel(logging.WARNING)


def signature(key: bytes, id: str, timestamp: int, body: bytes) -> str:
    """One signature of the `webhook-signature` header, in the form of Standard Webhooks."""
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


class WebhookRoute:
    """Every event, one to a request.

    A secret without `whsec_` has two readings: its own bytes, and the Standard Webhooks libraries' base64.
    A header may hold both signatures, but a receiver that compares the whole header would refuse that. So
    both are sent only to a receiver that has refused the one.
    """

    at_once = 1

    def __init__(self, webhook: Webhook, ca_file: str | None) -> None:
        self._webhook = webhook
        # With no connection kept, each call has a socket of its own for the time limit to close.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._client = httpx.Client(timeout=2 * TIMEOUT_S, verify=trusted(ca_file), limits=limits)
        self._forms = [[webhook.key]] + ([[webhook.key, webhook.library_key]] if webhook.library_key else [])
        self._second_needed = 0

    def wants(self, event: AlarmEvent) -> bool:
        return True

    def pace(self, record: Deliveries, waiting: int, now: datetime) -> tuple[int, float]:
        return 1, 0.0

    def send(self, waiting: Sequence[Waiting]) -> Attempt:
        return self.post(waiting[0].event.id, waiting[0].body)

    def sent(self, record: Deliveries, count: int, now: datetime) -> Deliveries:
        return record

    def remind(self, record: Deliveries, now: datetime) -> None:
        return None

    def post(self, id: str, body: bytes) -> Attempt:
        return within(TIMEOUT_S, lambda trace: self._offer(id, body, trace))

    def _offer(self, id: str, body: bytes, trace: Trace) -> Attempt:
        first = self._post(id, body, self._forms[0], trace)
        if len(self._forms) == 1 or first.status not in UNVERIFIED or first.retry_after_s:
            self._second_needed = 0
            return first
        second = self._post(id, body, self._forms[1], trace)
        self._second_needed = 0 if second.error else self._second_needed + 1
        if self._second_needed == CONVINCING:
            self._forms.reverse()
            self._second_needed = 0
        return second

    def _post(self, id: str, body: bytes, keys: Sequence[bytes], trace: Trace) -> Attempt:
        timestamp = int(time.time())
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(timestamp),
            "webhook-signature": " ".join(signature(key, id, timestamp, body) for key in keys),
        }
        request: dict[str, Any] = {"content": body, "headers": headers, "extensions": {"trace": trace}}
        with self._client.stream("POST", self._webhook.url, **request) as reply:  # its body is not read
            return answered(reply.status_code, reply.headers)
