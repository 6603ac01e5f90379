"""What the commands that talk to a running service share."""

import getpass
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from somwatch.errors import InputError
from somwatch_service.text import printable

if TYPE_CHECKING:
    import httpx

LOCAL_URL = "http://127.0.0.1:8000"


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


UrlOption = Annotated[
    str,
    typer.Option(
        "--url",
        metavar="URL",
        envvar="SOMWATCH_URL",
        help="The service. Its token comes from SOMWATCH_TOKEN.",
    ),
]
ByOption = Annotated[
    str,
    typer.Option(
        metavar="NAME", default_factory=_login_name, help="Who to record.", show_default="your login name"
    ),
]
ReasonOption = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the history.")]


def call(url: str, method: str, *path: object, **request: Any) -> "httpx.Response":
    """Make one request under /v1. A refusal becomes an InputError with the service's own reason."""
    import httpx

    token = os.environ.get("SOMWATCH_TOKEN", "").strip()
    headers = {b"Authorization": f"Bearer {token}".encode()} if token else {}
    address = "/".join([url.rstrip("/"), "v1", *(quote(str(part), safe="") for part in path)])
    params = {name: value for name, value in request.pop("params", {}).items() if value is not None}
    try:
        reply = httpx.request(method, address, params=params, headers=headers, timeout=300, **request)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(
            f"Cannot reach somwatch at {url}: {error}. Is it running? --url names another."
        ) from None
    if reply.is_success:
        return reply
    if reply.status_code == 401:
        raise InputError("The service needs a valid token. Put it in SOMWATCH_TOKEN.")
    try:
        reason = reply.json()["detail"]
    except (ValueError, KeyError, TypeError):
        reason = f"{url} answered {reply.status_code} {reply.reason_phrase}."
    # The service words its refusals for any client.
    raise InputError(printable(reason).replace(", force it.", ", add --force."))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut short, so that an id can be copied."""
    lines = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    for line in (headings, *lines):
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
