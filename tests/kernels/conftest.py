import pytest

import somwatch
from tests.detection import plant


@pytest.fixture(scope="session")
def detector():
    """Of the linear plant: one machine, one unit and three faults."""
    return somwatch.train(plant.history()).detector
