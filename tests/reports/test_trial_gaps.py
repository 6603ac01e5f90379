"""Added changes in a recording that has gaps."""

import numpy as np

import somwatch
from somwatch.reports import backtest
from tests.detection import plant


def test_a_gap_adds_nothing_to_the_time_to_alarm():
    model, rows = somwatch.train(plant.record(plant.readings(1000, 0))), np.arange(450)
    times = 1.8e9 + plant.PERIOD * rows + 7 * 86_400 * (rows > 152)
    added = backtest(model, plant.record(plant.readings(len(rows), 50), times=times)).added_changes
    delays = [tally.median_delay_s for tally in added.totals.values() if tally.caught]
    assert 0 < max(delays) <= added.lasts_s
