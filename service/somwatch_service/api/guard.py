"""Who may ask what. Every request passes here before any of its body is read."""

import hmac
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from somwatch.reports.document import STYLE_SOURCE
from somwatch_service.api.policy import Policy
from somwatch_service.settings import AccessRole

# A report that the dashboard fetches with a token, and opens in a tab, inherits this policy.
_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {STYLE_SOURCE}; img-src 'self' data:; "
    "connect-src 'self'; font-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
).encode()
REPLY_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    # A cached answer would show a plant as it was, and a cached script would outlive an upgrade.
    (b"cache-control", b"no-cache"),
]


class Guard:
    """ASGI middleware that checks Host, Origin, token and body size, and notes what it found in the scope.

    Args:
        policy_of: Gives the route's policy for a method and a path.
        tokens: With none, every caller is an administrator.
        hosts: The names that this service answers to; None for any.
        proxies: Host names whose pages may call the service although a proxy rewrites the Host header.
    """

    def __init__(
        self,
        app: ASGIApp,
        policy_of: Callable[[str, str], Policy],
        tokens: Mapping[AccessRole, str],
        hosts: Collection[str] | None,
        proxies: Collection[str] = (),
    ) -> None:
        self._app, self._policy_of = app, policy_of
        self._tokens = [(role, token.encode()) for role, token in tokens.items()]
        self._hosts = hosts
        self._proxies = {name.lower() for name in proxies}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])  # a report brings its own policy, which allows no script
                lacking = (each for each in REPLY_HEADERS if each[0] not in own)
                message["headers"] = [*message["headers"], *lacking]
            await send(message)

        try:
            self.check(scope)
        except HTTPException as refusal:
            reply = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await reply(scope, receive, send_with_policy)
        if scope["body_bytes"] < 0:
            receive = _counted(receive, scope["policy"].body_bytes)
        return await self._app(scope, receive, send_with_policy)

    def check(self, scope: Scope) -> None:
        """Raises HTTPException if the request is refused."""
        headers = dict(scope["headers"])
        policy = scope["policy"] = self._policy_of(scope["method"], scope["path"])
        self._check_site(headers)
        scope["role"] = self._authorise(headers, policy.role)
        scope["body_bytes"] = size = int(headers.get(b"content-length", -1))
        if size > policy.body_bytes:
            raise _too_large(policy.body_bytes)

    def _check_site(self, headers: Mapping[bytes, bytes]) -> None:
        """Stop web pages from reaching a loopback service through a visitor's browser."""
        host = headers.get(b"host", b"")
        if self._hosts is not None and _host_name(host) not in self._hosts:
            raise HTTPException(400, "This Host is not served. Add its name to SOMWATCH_ALLOWED_HOSTS.")
        if (origin := headers.get(b"origin")) is not None:
            site = origin.partition(b"://")[2]
            if site.lower() != host.lower() and _host_name(site) not in self._proxies:
                raise HTTPException(403, "Requests from the pages of another site are refused.")

    def _authorise(self, headers: Mapping[bytes, bytes], needed: AccessRole | None) -> AccessRole | None:
        if not self._tokens:
            return AccessRole.ADMIN
        scheme, _, offered = headers.get(b"authorization", b"").partition(b" ")
        held = None
        if scheme.lower() == b"bearer":
            held = next((role for role, token in self._tokens if hmac.compare_digest(token, offered)), None)
        if needed is None:
            return held
        if held is None:
            detail = "This needs a valid token in the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        if held < needed:
            raise HTTPException(403, f"This needs the {needed.label} token, not the {held.label} token.")
        return held


@lru_cache(maxsize=64)
def _host_name(site: bytes) -> str | None:
    try:
        return urlsplit("//" + site.decode("latin-1")).hostname
    except ValueError:
        return None


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body is larger than this route's limit of {limit:,} bytes.")


def _counted(receive: Receive, limit: int) -> Receive:
    """Apply the limit to a chunked body, whose size is not known in advance."""
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise _too_large(limit)
        return message

    return receive_within_limit
