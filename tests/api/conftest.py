"""The API in this process, on a real Redis, with a worker and the demo plant's model."""

import pytest

from somwatch_service.store import Store
from somwatch_service.worker import Worker, WorkerOptions
from tests.api.plant import client_for, feed_fault


@pytest.fixture
def store(redis_url, plant_model_path):
    store = Store.connect(redis_url)
    store.models.seed("default", plant_model_path.read_bytes())
    yield store
    store.close()


@pytest.fixture
def worker(store):
    with Worker(store, WorkerOptions()) as worker:
        yield worker


@pytest.fixture
def client(store):
    with client_for(store) as client:
        yield client


@pytest.fixture
def alarm(client, worker):
    """A standing cavitation alarm on the asset `pump`."""
    return feed_fault(client, "pump")
