"""What happened to alarms and baselines: paged, exported, and live as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from somwatch.alarms import AlarmEvent, AlarmState
from somwatch.alarms.actions import MAX_NAME
from somwatch.recordings.names import in_words
from somwatch_service.api.context import TheStore, Time
from somwatch_service.api.health import status_of
from somwatch_service.api.policy import Lane, Policy, readers
from somwatch_service.api.replies import Json, encode
from somwatch_service.settings import AccessRole
from somwatch_service.spreadsheets import (
    BYTE_ORDER_MARK,
    as_csv,
    as_plain_text,
    as_spreadsheet_time,
    named_zone,
)
from somwatch_service.store import Page, Store, Unavailable
from somwatch_service.store.baseline_records import BaselineEvent
from somwatch_service.store.records import MAX_PAGE

router = APIRouter(tags=["History"])

# Polled, since a blocking read would hold a thread and a Redis connection for every listener.
POLL_S = 0.1
STATUS_EVERY_S = 2.0

_EVENT_COLUMNS = ("at", "action", "by", "reason", "refused", "previous")
_ALARM_COLUMNS = ("state", "id", "asset", "kind", "fault", "raised_at", "model", "message", "outcome")
_TIME_COLUMNS = ("at", "raised_at")

PageCursor = Annotated[str | None, Query(description="`next` of the page before.")]
PageLimit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Search = Annotated[
    str | None,
    Query(
        max_length=MAX_NAME,
        description="Part of the name of an asset, a fault, a failed sensor or a person, in any letter case. "
        "Parts separated by commas must all be found.",
    ),
]


@dataclass(frozen=True)
class EventPage:
    """`baselines` are the changes to baselines in the same span of time, if they were asked for."""

    events: Sequence[AlarmEvent]
    baselines: Sequence[BaselineEvent]
    next: str | None


async def _filters(
    alarm: Annotated[str | None, Query(description="An alarm's id.")] = None,
    asset: str | None = None,
    action: str | None = None,
    by: str | None = None,
    search: Search = None,
    since: Time | None = None,
    until: Time | None = None,
    baselines: Annotated[bool, Query(description="Changes to baselines too.")] = False,
) -> dict[str, Any]:
    names = {"alarm": alarm, "asset": asset, "action": action, "by": by, "search": search}
    return {**names, "since": since, "until": until, "baselines": baselines}


_Filters = Annotated[dict[str, Any], Depends(_filters)]


@router.get("/history", response_model=EventPage)
@readers
def list_history(
    store: TheStore, filters: _Filters, cursor: PageCursor = None, limit: PageLimit = 100
) -> Json:
    """Every change to an alarm, newest first: what, who, when and why."""
    page = store.events.journal(cursor, limit, **filters)
    of_alarms = [event for event in page.items if isinstance(event, AlarmEvent)]
    of_baselines = [event for event in page.items if isinstance(event, BaselineEvent)]
    return Json(EventPage(of_alarms, of_baselines, page.next))


@router.get("/history.csv", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
@readers
def export_history(
    store: TheStore,
    filters: _Filters,
    excel: Annotated[bool, Query(description="With the encoding and the dates that Excel reads.")] = False,
    zone: Annotated[str, Query(max_length=64, description="Of those dates, as in Europe/Oslo.")] = "UTC",
    delimiter: Literal[",", ";"] = ",",
) -> StreamingResponse:
    """The whole of the filtered history, as CSV."""
    local = named_zone(zone) if excel else None

    def parts(page: Page[AlarmEvent | BaselineEvent]) -> Iterator[str]:
        names = _EVENT_COLUMNS + _ALARM_COLUMNS
        headings = [f"{name} ({zone})" if excel and name in _TIME_COLUMNS else name for name in names]
        yield BYTE_ORDER_MARK * excel + as_csv([headings], delimiter)
        while True:
            yield as_csv((_row(event, local) for event in page.items), delimiter)
            if not page.next:
                return
            page = store.events.journal(page.next, MAX_PAGE, **filters)

    # The first page is read now, while a failure can still become the reply's status.
    first = store.events.journal(None, MAX_PAGE, **filters)
    headers = {"Content-Disposition": 'attachment; filename="alarm-history.csv"'}
    return StreamingResponse(parts(first), media_type="text/csv", headers=headers)


def _row(event: AlarmEvent | BaselineEvent, local: tzinfo | None) -> Iterator[object]:
    """For programs, or with a `local` zone for people."""
    subject = event.alarm if isinstance(event, AlarmEvent) else event
    for record, names in ((event, _EVENT_COLUMNS), (subject, _ALARM_COLUMNS)):
        for name in names:
            value = getattr(record, name, None)
            if isinstance(value, datetime):
                yield as_spreadsheet_time(value, local) if local else value.isoformat()
            elif local and isinstance(value, AlarmState):
                yield value.in_words
            elif isinstance(value, str):
                yield as_plain_text(in_words(value) if local and name in ("action", "kind") else value)
            else:
                yield value


@router.get(
    "/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
@Policy(AccessRole.READ, lane=Lane.LISTENERS)
async def follow_events(
    request: Request, store: TheStore, last_event_id: Annotated[str | None, Header()] = None
) -> StreamingResponse:
    """Server-sent events: `alarm` for each change, and `status` every two seconds.

    A client that reconnects with `Last-Event-ID` misses no change. The answer is 200 even while Redis is
    down, which `status` then says: after any other, a browser's `EventSource` never tries again.
    """
    cursor, opened = last_event_id or None, datetime.now(UTC)
    try:
        events, cursor = await run_in_threadpool(store.events.follow, cursor, 0)
    except Unavailable:
        events = []
    messages = _messages(request, store, events, cursor, opened)
    # The header asks nginx not to buffer the stream.
    return StreamingResponse(messages, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def _messages(
    request: Request, store: Store, events: list[tuple[str, AlarmEvent]], cursor: str | None, opened: datetime
) -> AsyncIterator[bytes]:
    status_due = 0.0
    while not request.app.state.stopping.is_set():
        if events:
            yield b"".join(_message("alarm", position, event) for position, event in events)
        else:
            await asyncio.sleep(POLL_S)
        if time.monotonic() >= status_due:
            # It has an id too, so that a client can resume from here before its first alarm.
            yield _message("status", cursor, await run_in_threadpool(status_of, request, store))
            status_due = time.monotonic() + STATUS_EVERY_S
        try:
            events, cursor = await run_in_threadpool(store.events.follow, cursor, 0, opened)
        except Unavailable:  # The next status says so.
            events = []


def _message(kind: str, position: str | None, data: object) -> bytes:
    id_ = f"id: {position}\n" if position else ""
    return b"event: %s\n%sdata: %s\n\n" % (kind.encode(), id_.encode(), encode(data))
