"""Readings that come twice, and clocks that go back."""

import numpy as np
import pytest

from somwatch.detection.state import Sizes, StateLayout
from somwatch.detection.timing.order import check_order
from somwatch.detection.timing.sampling import Sampling
from tests.detection.plant import LEAK, PERIOD, START, raised, record, step

LAYOUT = StateLayout.of(Sizes(0, 0, 0))


def feed(rows, seed=0, start=0.0, per_second=1):
    return start + np.arange(rows) // per_second, np.random.default_rng(seed).normal(size=(rows, 3))


def skipped(states, times, values):
    """The rows that are not judged."""
    slots = np.zeros(len(times), np.int64)
    reason = check_order(Sampling(1.0, 10.0, 0.0), states, LAYOUT.offsets.order, slots, times, values)[0]
    return np.flatnonzero(reason).tolist()


@pytest.fixture
def states():
    return LAYOUT.new(1)


@pytest.mark.parametrize("per_second", [1, 10])
def test_any_part_sent_again_is_skipped_and_nothing_new_is(states, per_second):
    times, values = feed(100_000, per_second=per_second)
    chance, sent = np.random.default_rng(1), 0
    while sent < len(times):
        end = sent + int(chance.choice([1, 5, 100, 5000]))
        start = max(0, sent - int(chance.choice([0, 1, 3, 70, 1000, 10**6])))
        assert skipped(states, times[start:end], values[start:end]) == list(range(sent - start))
        sent = end


def test_a_file_with_a_late_row_a_wrong_date_and_a_repeated_hour_is_skipped_the_second_time(states):
    times, values = feed(1000)
    times[100], times[300] = 95.5, 1e9
    times[600:] -= 60
    assert skipped(states, times, values) == [100, 600, 601]
    assert set(range(1000)) - set(skipped(states, times, values)) <= {300}  # which is in the future


@pytest.mark.parametrize(("back", "most"), [(10, 2), (60, 2), (3600, 65), (10_000, 2), (20_000, 2)])
def test_a_clock_that_is_set_back_is_soon_believed(states, back, most):
    skipped(states, *feed(10_000))
    assert max(skipped(states, *feed(5000, seed=1, start=10_000.0 - back))) < most


def test_a_clock_that_is_set_back_between_the_old_times_is_believed_too(states):
    skipped(states, *feed(10_000))
    assert max(skipped(states, *feed(5000, seed=1, start=6400.5))) < 65


def test_readings_from_after_a_set_back_are_skipped_the_second_time(states):
    skipped(states, *feed(3000, start=1e6))
    assert skipped(states, *feed(3000, seed=1)) == [0, 1]
    assert len(skipped(states, *feed(3000, seed=1))) == 3000


def test_an_export_with_an_overlapping_chunk_gives_the_verdicts_of_a_clean_one(model):
    values, rows = step(LEAK, 58, rows=400, onset=150), np.r_[0:300, 50:400]
    verdicts = model.score(record(values[rows], times=START + PERIOD * rows))
    assert raised(verdicts) == 1
    assert verdicts.take(verdicts.reason == 0).to_dicts() == model.score(record(values)).to_dicts()
