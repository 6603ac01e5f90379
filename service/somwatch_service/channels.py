"""What `--notify` names: an Apprise URL, and the alarms that it is to get."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import unquote_plus

from somwatch.alarms import Alarm, Kind
from somwatch_service.names import chooses

_SCHEME = r"[A-Za-z0-9+.-]{1,32}://"


@dataclass(frozen=True)
class Selection:
    """An empty list leaves nothing out. `assets` are names, or patterns with `*` and `?`."""

    kinds: tuple[Kind, ...] = ()
    assets: tuple[str, ...] = ()

    def __contains__(self, alarm: Alarm) -> bool:
        named = (chooses(asset, alarm.asset) for asset in self.assets)
        return (not self.kinds or alarm.kind in self.kinds) and (not self.assets or any(named))

    def __str__(self) -> str:
        lists = {"kinds": self.kinds, "assets": self.assets}
        return "; ".join(f"{name} {', '.join(items)}" for name, items in lists.items() if items)


@dataclass(frozen=True)
class Channel:
    """Where people read of alarms. `room` is how many characters the service takes in one message."""

    url: str = field(repr=False)
    selection: Selection
    room: int

    @property
    def name(self) -> str:
        """Safe to show. It leaves out the host, since Apprise's URLs often have a token in that place."""
        digest = hashlib.sha256(f"{self.url} {self.selection}".encode()).hexdigest()
        return f"{self.url.partition(':')[0].lower()}-{digest[:8]}"


def split_urls(value: object) -> object:
    """A variable's list of URLs. They have commas of their own, so only one before a scheme divides them."""
    return re.split(rf"[,\s]+(?={_SCHEME})", value.strip()) if isinstance(value, str) else value


@cache
def parse_channel(given: str) -> Channel:
    """Raises ValueError, in words that quote no secret."""
    import apprise
    from apprise.logger import quiet_logs

    address, _, query = given.partition("?")
    lists: dict[str, set[str]] = {"kinds": set(), "assets": set()}
    theirs = []
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        name = {"kind": "kinds", "asset": "assets"}.get(name, name)
        if name not in lists:
            theirs.append(pair)
        elif items := {unquote_plus(item).strip() for item in value.split(",")} - {""}:
            lists[name] |= items
        else:
            raise ValueError(f"`{name}=` is empty. Leave it out to choose all")
    if unknown := lists["kinds"] - set(Kind):
        raise ValueError(f"{min(unknown)!r:.40} is not a kind of alarm. The kinds are {', '.join(Kind)}")
    url = f"{address}?{'&'.join(theirs)}" if theirs else address
    if not (scheme := re.match(_SCHEME, url)):
        raise ValueError("A notification URL begins with its service, as in mailtos:// or slack://")
    with quiet_logs():  # it quotes the parts of a URL that it cannot use
        service = apprise.Apprise.instantiate(url)
    if service is None:
        raise ValueError(
            f"Apprise cannot use the {scheme[0]} URL: the service is unknown, or a part is missing or "
            "malformed. `apprise --details` lists each service's form"
        )
    selection = Selection(tuple(map(Kind, sorted(lists["kinds"]))), tuple(sorted(lists["assets"])))
    return Channel(url, selection, service.body_maxlen)
