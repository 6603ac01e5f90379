"""Posting a stream's alarm events to a webhook: in order, signed, and at least once."""

import base64
import hmac
import logging
import time
from threading import Event

import httpx
import msgspec

from somwatch_service.store import Unavailable
from somwatch_service.store.outbox import Outbox
from somwatch_service.worker_options import Webhook

TIMEOUT_S = 10
RETRY_S = 0.25, 60.0  # the first wait, which doubles, and the longest
# These answers are about one event. Trying it for ever would keep every later alarm from the pager.
REFUSALS, REFUSED_TRIES = (400, 413, 422), 5

log = logging.getLogger("somwatch.worker")
logging.getLogger("httpx").setLevel(logging.WARNING)  # below this it logs each URL, token and all


def deliver(webhook: Webhook, outbox: Outbox, stop: Event) -> None:
    """Run until stopped."""
    tries = 0
    with httpx.Client(timeout=TIMEOUT_S) as client:
        while not stop.wait(min(RETRY_S[0] * 2 ** min(tries - 1, 10), RETRY_S[1]) if tries else 0):
            try:
                record = outbox.deliveries()
                waiting = outbox.next(record, wait_s=0.5)
                if waiting is None or stop.is_set():
                    continue
                entry, body = waiting
                code, error = _post(client, webhook, body)
                tries += 1
                if error:
                    log.warning("Webhook %s, try %d: %s", webhook.name, tries, error)
                if error and not (code in REFUSALS and tries >= REFUSED_TRIES):
                    outbox.fail(record, error)
                else:
                    outbox.settle(record, entry, error)
                    tries = 0
            except Unavailable:
                stop.wait(RETRY_S[0])  # the session reports the outage


def signature(key: bytes, id: str, timestamp: int, body: bytes) -> str:
    """The `webhook-signature` header, in the form of Standard Webhooks."""
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


def _post(client: httpx.Client, webhook: Webhook, body: bytes) -> tuple[int | None, str | None]:
    """The status code, and what went wrong in words that cannot hold the URL."""
    id_, timestamp = msgspec.json.decode(body)["id"], int(time.time())
    headers = {
        "content-type": "application/json",
        "webhook-id": id_,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": signature(webhook.key, id_, timestamp, body),
    }
    try:
        with client.stream(
            "POST", webhook.url, content=body, headers=headers
        ) as reply:  # its body is not read
            return reply.status_code, None if reply.is_success else f"HTTP {reply.status_code}"
    except (httpx.HTTPError, UnicodeError) as error:  # the latter from a host name that DNS cannot hold
        return None, type(error).__name__
