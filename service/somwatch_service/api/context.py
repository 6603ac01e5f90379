"""What the routes are given."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import AfterValidator

from somwatch_service.store import Store


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


async def _body(request: Request) -> bytes:
    return await request.body()


async def _caller(
    request: Request,
    by: Annotated[str, Query(max_length=200, description="Who is acting, for the record.")] = "",
) -> str:
    if by:
        return by
    # Tokens belong to roles, so this is all that is known of someone who gives no name.
    return f"{request.scope['role'].label} token" if request.app.state.settings.tokens else "anonymous"


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


TheStore = Annotated[Store, Depends(_store)]
RawBody = Annotated[bytes, Depends(_body)]
Caller = Annotated[str, Depends(_caller)]
Time = Annotated[datetime, AfterValidator(_zoned)]
