"""How far back the journal is complete, which bounds every rate that is drawn from it."""

from collections.abc import Sequence
from datetime import datetime

from somwatch_service.store.boards import decode_event
from somwatch_service.store.catalog import Catalog
from somwatch_service.store.keys import Keys
from somwatch_service.store.server import Server, pairs


def complete_since(
    server: Server, streams: Sequence[Keys], catalog: Catalog, kept: int, now: datetime
) -> datetime:
    """Since the service got its first model or, once a stream has all the events `kept`, since its oldest."""
    firsts = [
        now,
        *(version.added_at for version in catalog.versions),
        *(each.at for each in catalog.changes),
    ]
    trimmed = []
    for keys in streams:
        for _, fields in server.call(keys.events, "XRANGE", keys.events, "-", "+", "COUNT", 1):
            firsts.append(decode_event(pairs(fields)[b"event"]).at)
            if server.call(keys.events, "XLEN", keys.events) >= kept:
                trimmed.append(firsts[-1])
    return max([min(firsts), *trimmed])
