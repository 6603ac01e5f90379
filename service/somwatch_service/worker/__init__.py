"""The worker: it reads streams, scores their readings, keeps their alarms and has them delivered."""

from somwatch_service.worker.worker import Worker
from somwatch_service.worker_options import WorkerOptions

__all__ = ["Worker", "WorkerOptions"]
