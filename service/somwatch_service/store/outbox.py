"""How far each webhook has got through a stream's alarm events."""

from dataclasses import dataclass, replace

import msgspec

from somwatch_service.store.events import read_after
from somwatch_service.store.keys import Keys
from somwatch_service.store.reader import Survey, order
from somwatch_service.store.records import Cursor
from somwatch_service.store.server import Server
from somwatch_service.store.transaction import Transaction


@dataclass(frozen=True)
class WebhookStatus:
    """Totals of events, and of failed attempts. `error` is the last attempt's, if it failed."""

    name: str
    cursor: Cursor
    delivered: int = 0
    failures: int = 0
    dropped: int = 0  # refused for good by the receiver, or past retention before they could be sent
    backlog: int = 0
    error: str | None = None


class Outbox:
    """Each change is conditional on the status before it, so a worker that was frozen undoes nothing."""

    def __init__(self, server: Server, keys: Keys, name: str) -> None:
        self._server, self._keys, self._name = server, keys, name

    def status(self) -> WebhookStatus:
        """The stored status. A new webhook starts after the events that there already are."""
        keys = self._keys
        while True:
            stored, surveyed = self._server.run(
                keys.outbox, ("HGET", keys.outbox, self._name), Survey.command(keys.events)
            )
            survey = Survey.parse(surveyed)
            if stored is None:
                self._swap(
                    None, WebhookStatus(self._name, Cursor(survey.last.decode() or "0-0", survey.added))
                )
                continue
            status = msgspec.json.decode(stored, type=WebhookStatus)
            missed = survey.removed - status.cursor.position
            if missed <= 0 or order(status.cursor.entry) >= order(survey.first):
                return replace(status, backlog=max(0, survey.added - status.cursor.position))
            cursor = Cursor(status.cursor.entry, survey.removed)
            self._swap(status, replace(status, cursor=cursor, dropped=status.dropped + missed))

    def next(self, status: WebhookStatus, wait_s: float) -> tuple[str, bytes] | None:
        """The entry id and the JSON of the first event that has not been settled."""
        found = read_after(self._server, self._keys.events, status.cursor.entry, int(wait_s * 1000), count=1)
        return (found[0][0].decode(), found[0][1]) if found else None

    def settle(self, status: WebhookStatus, entry: str, error: str | None) -> None:
        """Move past an event that was delivered or, with an error, given up on."""
        cursor = Cursor(entry, status.cursor.position + 1)
        totals = {"dropped": status.dropped + 1} if error else {"delivered": status.delivered + 1}
        self._swap(status, replace(status, cursor=cursor, error=error, **totals))  # type: ignore[arg-type]

    def fail(self, status: WebhookStatus, error: str) -> None:
        self._swap(status, replace(status, failures=status.failures + 1, error=error))

    def _swap(self, before: WebhookStatus | None, after: WebhookStatus) -> None:
        transaction = Transaction(self._server, self._keys.head, when_full=True)
        transaction.expect(self._keys.outbox, self._name, _encode(before) if before else None)
        transaction.write("HSET", self._keys.outbox, self._name, _encode(after))
        transaction.commit()


def _encode(status: WebhookStatus) -> bytes:
    return msgspec.json.encode(replace(status, backlog=0))  # which is worked out at each reading
