"""The worker: it reads streams, scores their readings, keeps their alarms and calls the webhooks."""

from somwatch_service.worker.options import Webhook, WorkerOptions
from somwatch_service.worker.worker import Worker

__all__ = ["Webhook", "Worker", "WorkerOptions"]
