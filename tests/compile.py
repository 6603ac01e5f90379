"""Compile the detector once, so that the tests' processes need not each do it."""

import somwatch
from tests.detection import plant

somwatch.train(plant.history())
