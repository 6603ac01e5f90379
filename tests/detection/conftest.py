import pytest

import somwatch
from tests.detection import plant


@pytest.fixture(scope="session")
def model():
    return somwatch.train(plant.history())
