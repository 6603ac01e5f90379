"""The mappings of tags in the models that are in service."""

from contextlib import suppress

from somwatch.errors import ModelFileError
from somwatch.recordings.tags import TagMap
from somwatch_service.ingest.tags import TagRouter
from somwatch_service.store.catalog import Catalog
from somwatch_service.store.errors import NotFound
from somwatch_service.store.store import Store


class ServedTags:
    """The router for the catalog as it is now. Each model is opened only once to find its mapping."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._maps: dict[str, TagMap] = {}  # by digest
        self._latest: tuple[Catalog, TagRouter | None] = Catalog(), None

    def router(self) -> TagRouter | None:
        catalog, (known, router) = self._store.models.catalog(), self._latest
        if catalog is known:
            return router
        routing, maps = catalog.routing(), {}
        for digest in (version.digest for version in routing.by_precedence()) if routing else ():
            with suppress(ModelFileError, NotFound):  # its readings must still reach the stream
                known_map = self._maps.get(digest)
                maps[digest] = self._store.models.by_digest(digest).tags if known_map is None else known_map
        router = TagRouter(maps.values(), routing.sensors_of) if routing else None
        self._maps, self._latest = maps, (catalog, router)
        return router
