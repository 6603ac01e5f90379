"""The only code that talks to Redis: keys, lease, commit and queries."""

from somwatch_service.store.alarms import AlarmFilter
from somwatch_service.store.catalog import Catalog, ModelVersion
from somwatch_service.store.dead_letters import DeadLetter
from somwatch_service.store.errors import Conflict, Full, NotFound, Unavailable
from somwatch_service.store.health import ServiceHealth, StreamStatus
from somwatch_service.store.keys import DEFAULT_STREAM
from somwatch_service.store.receivers import ReceiverStatus
from somwatch_service.store.records import Asset, Counts, Page, Retention
from somwatch_service.store.roster import WorkerInfo
from somwatch_service.store.sources import SourceState, SourceStatus
from somwatch_service.store.store import Store
from somwatch_service.store.trails import Evidence, Trail

__all__ = [
    "DEFAULT_STREAM",
    "AlarmFilter",
    "Asset",
    "Catalog",
    "Conflict",
    "Counts",
    "DeadLetter",
    "Evidence",
    "Full",
    "ModelVersion",
    "NotFound",
    "Page",
    "ReceiverStatus",
    "Retention",
    "ServiceHealth",
    "SourceState",
    "SourceStatus",
    "Store",
    "StreamStatus",
    "Trail",
    "Unavailable",
    "WorkerInfo",
]
