"""Readings from an earlier time: sent again, back-filled, or from a clock that was set back."""

import numpy as np
import pytest

from somwatch.alarms import Kind
from somwatch.alarms.conditions import conditions
from somwatch.alarms.replay import replay_alarms
from somwatch.detection import parameters as p
from somwatch.detection.verdicts import PROCESS, Verdicts
from somwatch_service.demo_plant.skid import SENSORS, Skid
from tests.detection.plant import LEAK, PERIOD, START, WEAR, raised, readings, record, step

DAY = 1440  # rows


def with_faults(rows, *faults):
    values = readings(rows, 57)
    for first, last, offset in faults:
        values[first:last] += offset
    return values


def deliver(model, values, *parts):
    """Verdicts on rows that come in this order."""
    order = np.r_[parts]
    return model.score(record(values[order], times=START + PERIOD * order))


def alarms(verdicts):
    """Whether each is past, its last name, and whether it still stands."""
    found = []
    for alarm in replay_alarms(verdicts):
        last = conditions(verdicts, alarm.rows.stop - 1, "", "", {}, {})
        fault = next(each.fault for each in last if each.past == alarm.past)
        found.append((alarm.past, fault, alarm.rows.stop == len(verdicts)))
    return found


def interleaved(late, live, batch):
    """A batch of late rows after each live one."""
    batches = np.split(late, range(batch, len(late), batch))
    return np.r_[
        (*(np.r_[row, rows] for row, rows in zip(live, batches, strict=False)), live[len(batches) :])
    ]


def batches_newest_first(rows):
    return np.concatenate(np.split(rows, len(rows) // 100)[::-1])


ORDERS = {
    "at once": lambda late, live: np.r_[late, live],
    "one by one": lambda late, live: interleaved(late, live, 1),
    "in batches": lambda late, live: interleaved(late, live, 30),
    "newest first": lambda late, live: np.r_[late[::-1], live],
    "batches, newest first": lambda late, live: interleaved(batches_newest_first(late), live, 100),
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_healthy_back_fill_changes_nothing_of_a_live_fault(model, order):
    values = with_faults(1500, (750, 1500, LEAK))
    verdicts = deliver(model, values, np.r_[0:100, 700:800], ORDERS[order](np.r_[100:700], np.r_[800:1500]))
    assert alarms(verdicts) == [(False, "leak", True)]
    assert verdicts.past.sum() == 600
    assert (
        verdicts.take(~verdicts.past).to_dicts() == deliver(model, values, np.r_[0:100, 700:1500]).to_dicts()
    )


@pytest.mark.parametrize("days", [2, 10])
def test_days_of_an_outage_sent_at_once_change_nothing_of_a_live_fault(model, days):
    back = 100 + days * DAY
    values = with_faults(back + 200, (back + 20, back + 200, LEAK))
    verdicts = deliver(model, values, np.r_[0:100, back : back + 100, 100:back, back + 100 : back + 200])
    assert alarms(verdicts) == [(False, "leak", True)]
    assert verdicts.past.sum() == days * DAY


@pytest.mark.parametrize(("days", "rows"), [(365, 60), (365, 200), (10, 5)])
def test_a_clock_that_was_ahead_for_a_while_is_followed_back_within_a_day(model, days, rows):
    times = START + PERIOD * np.arange(2 * DAY)
    times[100 : 100 + rows] += days * 86_400
    verdicts = model.score(record(readings(2 * DAY, 62), times=times))
    assert np.isfinite(verdicts.score).all()
    assert not verdicts.past[101 + rows + DAY :].any()


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("live_rows", [1, 100])
def test_a_fault_inside_a_back_fill_raises_one_past_alarm(model, order, live_rows):
    values, live = with_faults(1500, (250, 440, LEAK)), 700 + live_rows
    verdicts = deliver(model, values, np.r_[0:100, 700:live], ORDERS[order](np.r_[100:700], np.r_[live:1500]))
    assert alarms(verdicts) == [(True, "leak", False)]
    assert not verdicts.abnormal[~verdicts.past].any()


def test_a_sudden_fault_sent_newest_first_is_no_drift_though_its_recovery_comes_first(plant_model):
    skid = Skid(3)
    spells = [(None, 200, 0.0), ("bearing_wear", 80, 1.0), (None, 420, 0.0)]
    values = np.vstack([skid.run(fault, np.full(rows, severity)) for fault, rows, severity in spells])
    order = np.r_[0:100, 500:600, 499:99:-1, 600:700]
    verdicts = plant_model.score(record(values[order], times=START + 60 * order, sensors=SENSORS))
    (alarm,) = replay_alarms(verdicts)
    (last,) = conditions(verdicts, alarm.rows.stop - 1, "", "", {}, {})
    assert (last.past, last.kind, last.fault) == (True, Kind.FAULT, "bearing_wear")
    assert np.isnan(verdicts.drift_eta_s).all()


def test_a_past_fault_is_not_hidden_by_another_that_stands_now(model):
    values = with_faults(900, (250, 400, WEAR), (750, 900, LEAK))
    verdicts = deliver(model, values, np.r_[0:100, 700:800, 100:700, 800:900])
    assert alarms(verdicts) == [(False, "leak", True), (True, "wear", False)]


def test_a_back_fill_of_a_fault_that_still_stands_is_no_second_alarm(model):
    verdicts = deliver(model, with_faults(900, (250, 900, LEAK)), np.r_[0:100, 700:800, 100:700, 800:900])
    assert alarms(verdicts) == [(False, "leak", True)]


def test_old_batches_sent_again_with_gaps_raise_and_end_nothing(model):
    values = with_faults(10_100, (1000, 1300, WEAR), (9000, 9200, WEAR), (9950, 10_100, LEAK))
    again = [np.r_[start : start + 60] for start in range(0, 9900, 110)]
    verdicts = deliver(model, values, np.r_[:10_000], *again, np.r_[10_000:10_100])
    assert alarms(verdicts) == [(False, "wear", False), (False, "wear", False), (False, "leak", True)]
    live = verdicts.take(~verdicts.past & (verdicts.reason == 0))
    assert live.to_dicts() == model.score(record(values)).to_dicts()


@pytest.mark.parametrize("per_period", [1, 10])
def test_no_part_that_is_sent_again_is_taken_as_live_and_all_that_is_new_is(model, per_period):
    values, times = readings(30_000, 59), START + PERIOD * (np.arange(30_000) // per_period)
    chance, sent, states = np.random.default_rng(1), 0, model.new_states(1)
    while sent < len(times):
        end = min(sent + int(chance.choice([1, 5, 100, 5000])), len(times))
        start = max(0, sent - int(chance.choice([0, 1, 3, 70, 1000, 10**6])))
        verdicts = model.advance(states, np.zeros(end - start, int), times[start:end], values[start:end])
        assert np.flatnonzero(verdicts.past | (verdicts.reason > 0)).tolist() == list(range(sent - start))
        assert verdicts.past.sum() <= (sent - start) / p.MARK_THINNING + per_period
        sent = end


def set_back(model, known_days, back_days, later, phase=0):
    values = np.vstack([readings(known_days * DAY, 60), later])
    times = START + PERIOD * np.arange(len(values))
    times[-len(later) :] -= back_days * 86_400 + phase
    return model.score(record(values, times=times)).take(slice(-len(later), None))


@pytest.mark.parametrize(("known_days", "back_days"), [(2, 1), (8, 7), (29, 28), (1, 28)])
@pytest.mark.parametrize("phase", [0, 7])
def test_after_a_set_back_every_reading_is_judged_and_in_the_end_as_live(model, known_days, back_days, phase):
    later = with_faults(4 * DAY, (10, 60, LEAK), (4 * DAY - 50, 4 * DAY, WEAR))
    verdicts = set_back(model, known_days, back_days, later, phase)
    assert np.isfinite(verdicts.score).all()
    assert verdicts.alarms[12] & PROCESS
    assert alarms(verdicts) == [(True, "leak", False), (False, "wear", True)]


def test_an_alarm_from_before_a_set_back_ends_once_the_clock_is_believed(model):
    values, times = with_faults(1000, (400, 500, LEAK)), START + PERIOD * np.arange(1000)
    times[500:] -= 300 * PERIOD
    assert alarms(model.score(record(values, times=times))) == [(False, "leak", False)]


def test_readings_from_after_a_set_back_are_skipped_the_second_time(model):
    rows = np.r_[0:3000, 3000:6000, 3000:6000]
    verdicts = model.score(record(readings(6000, 61)[rows], times=START + PERIOD * (rows % 3000)))
    assert (verdicts.reason[:6000] == 0).all()
    assert (verdicts.past | (verdicts.reason > 0))[6000:].all()


def test_an_export_with_an_overlapping_chunk_gives_the_verdicts_of_a_clean_one(model):
    values = step(LEAK, 58, rows=400, onset=150)
    verdicts = deliver(model, values, np.r_[0:300, 50:400])
    assert raised(verdicts) == 1
    live = verdicts.take(~verdicts.past & (verdicts.reason == 0))
    assert live.to_dicts() == model.score(record(values)).to_dicts()


def test_neither_batching_nor_saving_the_state_changes_a_back_fill_s_verdicts(model):
    values, order = (
        with_faults(500, (150, 250, LEAK)),
        np.r_[0:100, 300:350, interleaved(np.r_[100:300], np.r_[350:500], 7)],
    )
    states, parts, sizes = model.new_states(1), [], set()
    for rows in np.array_split(order, 40):
        parts.append(model.advance(states, np.zeros(len(rows), int), START + PERIOD * rows, values[rows]))
        stored = model.stored(states[0])
        states, sizes = model.restore(model.state_key, stored)[None], sizes | {len(stored)}
    assert Verdicts.join(parts).to_dicts() == deliver(model, values, order).to_dicts()
    assert sizes == {states.nbytes // 2, states.nbytes}  # the past line is stored only once it is used
