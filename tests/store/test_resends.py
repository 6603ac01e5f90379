"""Readings that come twice, and clocks that go back."""

import numpy as np
import pytest

from somwatch.alarms import Action
from somwatch_service.store import AlarmFilter
from somwatch_service.worker import Worker
from somwatch_service.worker.resends import MARKS, find_resent
from tests.servers import wait_for
from tests.store.plant import history, readings, run_of, scored, send


def feed(rows, seed=0, start=0.0, per_second=1):
    return start + np.arange(rows) // per_second, np.random.default_rng(seed).normal(size=(rows, 3))


def dropped(marks, times, values):
    return find_resent(marks, np.zeros(len(times), np.int64), times, values)


@pytest.fixture
def marks():
    return np.zeros(1, MARKS)


@pytest.mark.parametrize("per_second", [1, 10])
def test_any_part_sent_again_is_dropped_and_nothing_new_is(marks, per_second):
    times, values = feed(100_000, per_second=per_second)
    chance, sent = np.random.default_rng(1), 0
    while sent < len(times):
        end = sent + int(chance.choice([1, 5, 100, 5000]))
        start = max(0, sent - int(chance.choice([0, 1, 3, 70, 1000, 10**6])))
        rows = np.arange(start, min(end, len(times)))
        assert (dropped(marks, times[rows], values[rows]) == (rows < sent)).all()
        sent = end


def test_a_file_with_a_late_row_a_wrong_date_and_a_repeated_hour_is_dropped_the_second_time(marks):
    times, values = feed(1000)
    times[100], times[300] = 95.5, 1e9
    times[600:] -= 60
    assert not dropped(marks, times, values).any()
    assert np.flatnonzero(~dropped(marks, times, values)).tolist() == [300]  # which is in the future


@pytest.mark.parametrize(("back", "most"), [(10, 0), (60, 0), (3600, 63), (10_000, 0), (20_000, 0)])
def test_a_clock_that_is_set_back_is_soon_believed(marks, back, most):
    dropped(marks, *feed(10_000))
    assert not dropped(marks, *feed(5000, seed=1, start=10_000.0 - back))[most:].any()


def test_a_clock_that_is_set_back_between_the_old_times_is_believed_too(marks):
    dropped(marks, *feed(10_000))
    assert not dropped(marks, *feed(5000, seed=1, start=6400.5))[63:].any()


def test_readings_from_after_a_set_back_are_dropped_the_second_time(marks):
    dropped(marks, *feed(3000, start=1e6))
    assert not dropped(marks, *feed(3000, seed=1)).any()
    assert dropped(marks, *feed(3000, seed=1)).all()


def test_a_retry_changes_no_alarm_even_across_a_restart(store):
    run = run_of("cavitation")
    with Worker(store):
        store.append(readings("pump", run, slice(300)))
        scored(store, "pump", 300)
    (alarm,) = store.alarms.open()
    store.alarms.act(alarm.id, Action.ACK, "ann")
    before = history(store)
    with Worker(store):
        store.append(readings("pump", run, slice(50, 250)))
        send(store, "pump", run)
        assert scored(store, "pump", 400).skipped == 500
    assert history(store) == before


def test_a_retired_asset_can_be_replayed_and_its_closed_alarm_stays_closed(store, worker):
    for _ in range(2):
        send(store, "pump", run_of("cavitation"))
        scored(store, "pump", 400)
        store.forget_asset("pump")
        wait_for(lambda: not store.assets())
    assert len(store.alarms.page(AlarmFilter(all=True)).items) == 2
    assert len({event.id for event in history(store)}) == len(history(store))
