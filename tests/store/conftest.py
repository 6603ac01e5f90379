import pytest

from somwatch_service.store import Store
from somwatch_service.worker import Worker


@pytest.fixture
def connect(plant_model_path):
    """Opens stores that have the demo plant's model."""
    stores = []

    def connect(url, *arguments, **options):
        stores.append(Store.connect(url, *arguments, **options))
        stores[-1].models.seed("default", plant_model_path.read_bytes())
        return stores[-1]

    yield connect
    for store in stores:
        store.close()


@pytest.fixture
def store(connect, redis_url):
    return connect(redis_url)


@pytest.fixture
def worker(store):
    with Worker(store) as worker:
        yield worker
