"""How far back the journal is complete, which bounds every rate that is drawn from it."""

from collections.abc import Sequence
from datetime import UTC, datetime

from somwatch_service.store.boards import decode_event
from somwatch_service.store.catalog import Catalog
from somwatch_service.store.keys import Keys
from somwatch_service.store.reader import StreamInfo
from somwatch_service.store.server import Server, pairs


def complete_since(server: Server, streams: Sequence[Keys], catalog: Catalog, now: datetime) -> datetime:
    """Since the service got its first model or, once a stream has dropped any events, since its oldest."""
    firsts = [
        now,
        *(version.added_at for version in catalog.versions),
        *(each.at for each in catalog.changes),
    ]
    trimmed = []
    for keys in streams:
        for _, fields in server.call(keys.events, "XRANGE", keys.events, "-", "+", "COUNT", 1):
            firsts.append(decode_event(pairs(fields)[b"event"]).at)
            if _has_dropped_events(server, keys):
                trimmed.append(firsts[-1])
    return max([min(firsts), *trimmed])


def alarms_complete_since(server: Server, streams: Sequence[Keys], kept: int) -> datetime:
    """Every alarm that closed since then is still there. Want of memory drops alarms and events together."""
    oldest = [0.0]
    for keys in streams:
        if server.call(keys.closed, "ZCARD", keys.closed) >= kept or _has_dropped_events(server, keys):
            for id_ in server.call(keys.closed, "ZRANGE", keys.closed, 0, 0):
                oldest.append(float(server.call(keys.closed, "ZSCORE", keys.closed, id_) or 0))
    return datetime.fromtimestamp(max(oldest), UTC)


def _has_dropped_events(server: Server, keys: Keys) -> bool:
    return StreamInfo.parse(server.call(keys.events, *StreamInfo.command(keys.events))).removed > 0
