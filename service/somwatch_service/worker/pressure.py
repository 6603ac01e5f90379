"""What a worker gives up as Redis fills, so that readings and alarms can always get in.

Its own writes ignore Redis's limit. Unchecked, trails and evidence could keep producers out for good.
"""

import logging
from collections.abc import Iterable

from somwatch_service.store import Store
from somwatch_service.store.health import TIGHT_SHARE
from somwatch_service.store.lease import Lease

ROOMY_SHARE = 0.5
CRITICAL_SHARE = 0.9

log = logging.getLogger("somwatch.worker")


class MemoryPressure:
    """The state of the memory of one stream's node.

    Attributes:
        roomy: Long alarms may be recorded whole.
        tight: Write no trails, and trim the stream as often as possible.
        critical: Trimming has not helped, so new evidence is short.
    """

    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self.roomy, self.tight, self.critical = True, False, False

    def relieve(self, assets: Iterable[str]) -> None:
        """Measure, apply retention, and if memory is critical free some: trails first, then old evidence."""
        share = self._lease.memory_share()
        self.roomy = share < ROOMY_SHARE
        self.tight, self.critical = share > TIGHT_SHARE, self.critical and share > CRITICAL_SHARE
        # While any stream holds entries they may be the cause, and evidence would be given up in vain.
        if share <= CRITICAL_SHARE or any(stream.length for stream in self._store.health().streams):
            self._lease.prune()
        elif self.critical:
            self._lease.prune(evidence_share=0.5)
        else:
            log.error(
                "Redis is nearly full. Giving up trails, then closed alarms' evidence. Raise maxmemory."
            )
            self.critical = True
            commit = self._lease.begin()
            commit.drop_trails(assets)
            self._lease.finish(commit)
