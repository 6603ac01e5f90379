import pytest

import somwatch
from tests.detection import plant
from tests.kernels import plants


@pytest.fixture(scope="session")
def detector():
    """Of the linear plant: one machine, one unit and three faults."""
    return somwatch.train(plant.history()).detector


@pytest.fixture(scope="session", params=[plants.one_machine, plants.fleet], ids=lambda make: make.__name__)
def scene(request):
    return request.param()
