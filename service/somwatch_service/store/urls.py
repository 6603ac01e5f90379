"""From a Redis URL to a client: of one server, of a Cluster, or of the primary that Sentinel names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import RedisClusterException, RedisError, ResponseError
from redis.retry import Retry

from somwatch.errors import InputError

Options = dict[str, Any]
Address = tuple[str, int]

_FIXED: Options = {
    "protocol": 2,
    "decode_responses": False,
    "retry": Retry(NoBackoff(), 0),
    "socket_timeout": 5,  # seconds; every blocking read here is far shorter
    "socket_connect_timeout": 2,
    "socket_read_size": 1 << 18,
    "max_connections": 1000,
}
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_FORMS = (
    "The Redis URL must look like redis://[user:password@]host:6379[,host:6379]/0, unix:///path or "
    "redis+sentinel://[user:password@]host:26379[,host:26379]/primary-name, with rediss for TLS."
)


def connector(url: str) -> Callable[[], Any]:
    """Check a URL, and give a function that connects to it."""
    try:
        return _connector(url)
    except InputError:
        raise
    except ValueError:
        raise InputError(_FORMS) from None  # not the parser's own message, which can quote the password


def _connector(url: str) -> Callable[[], Any]:
    if url.startswith("unix://"):
        local = _checked(parse_url(url))  # type: ignore[no-untyped-call]
        return lambda: _first_to_answer([local])
    parts = urlsplit(url)
    scheme, watched = parts.scheme.removesuffix("+sentinel"), parts.scheme.endswith("+sentinel")
    login, _, hosts = parts.netloc.rpartition("@")
    name, _, database = parts.path.strip("/").partition("/") if watched else ("", "", parts.path.strip("/"))
    addresses = [_address(host, 26379 if watched else 6379) for host in hosts.split(",")]
    options: Options = parse_url(f"{scheme}://{login}@host/{database}?{parts.query}")  # type: ignore[no-untyped-call]
    del options["host"]
    if not watched:
        nodes = [_checked(options) | {"host": host, "port": port} for host, port in addresses]
        return lambda: _first_to_answer(nodes)
    if not name:
        raise ValueError("the primary's name is missing")
    return _through_sentinel(addresses, unquote(name), options)


def _address(text: str, default_port: int) -> Address:
    address = urlsplit(f"//{text}")
    return unquote(address.hostname or "localhost"), address.port or default_port


def _checked(options: Options) -> Options:
    """The client would find a bad option only as it connects, and take it for an outage or a bug."""
    kind = options.get("connection_class", redis.Connection)
    for name in options.keys() - _FIXED.keys() - {"connection_class"}:
        if name.startswith("ssl_") and kind is not redis.SSLConnection:
            raise InputError(f"The Redis URL has the option {name}, so it must begin with rediss.")
        if name in _TLS_FILES and not Path(options[name]).is_file():
            raise InputError(f"The Redis URL's {name} is {options[name]}, and there is no such file.")
        try:
            kind(**{name: options[name]})
        except (TypeError, RedisError):
            raise InputError(f"The Redis URL's option {name!r:.40} is unknown, or has a bad value.") from None
    return options | _FIXED


def _for_client(options: Options) -> Options:
    """A pool's options, as the clients of a Cluster and of Sentinel take them."""
    tls = {"ssl": True} if options.get("connection_class") is redis.SSLConnection else {}
    return {name: value for name, value in options.items() if name not in ("connection_class", "db")} | tls


def _first_to_answer(nodes: list[Options]) -> Any:
    """Any node of a Cluster names all the others."""
    failures = []
    for node in nodes:
        try:
            return _client(node, alone=len(nodes) == 1)
        except (RedisError, RedisClusterException) as error:
            if len(nodes) == 1:
                raise
            failures.append(str(error))
    raise redis.ConnectionError(" ".join(dict.fromkeys(failures)))


def _client(node: Options, alone: bool) -> Any:
    client = redis.Redis.from_pool(redis.ConnectionPool(**node))
    try:
        client.execute_command("CLUSTER INFO")  # type: ignore[no-untyped-call]
    except ResponseError as refusal:
        if alone:
            return client
        client.close()
        # Taking whichever answers would split the plant's alarms between separate servers.
        raise InputError(
            f"A Redis URL may name several nodes only of a Cluster, and {node['host']} says: {refusal}"
        ) from None
    client.close()
    return redis.RedisCluster(require_full_coverage=False, **_for_client(node))


def _through_sentinel(sentinels: list[Address], name: str, options: Options) -> Callable[[], Any]:
    # Sentinels have users and passwords of their own, or none.
    theirs = {part: options.pop(f"sentinel_{part}", None) for part in ("username", "password")}
    shared = _for_client(_checked(options))
    brief = {"socket_timeout": 1, "socket_connect_timeout": 1}
    sentinel: Any = redis.Sentinel(sentinels, sentinel_kwargs=shared | brief | theirs)
    return lambda: sentinel.master_for(name, db=options.get("db", 0), **shared)
