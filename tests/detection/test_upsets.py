"""Upsets that nobody labelled, and short ways of running that only look like them."""

from datetime import UTC, datetime

import numpy as np
import pytest

import somwatch
from somwatch.detection.verdicts import iso_time
from tests.accuracy.plant import process
from tests.detection.plant import LEAK, PERIOD, START, WEAR, raised, readings, record, step, with_fault


def _history(*stretches, offset=LEAK):
    values = readings(4000, 10)
    for start, stop in stretches:
        values[start:stop] += offset
    return record(values)


def test_an_upset_is_left_out_and_listed_with_its_times():
    model = somwatch.train(_history((1000, 1100)))
    [upset] = model.summary.upsets
    assert (upset.start, upset.end) == pytest.approx(
        (START + 1000 * PERIOD, START + 1099 * PERIOD), abs=15 * PERIOD
    )
    assert upset.sensor in ("s1", "s4")
    assert any(
        iso_time(upset.start) in warning and "keep = [" in warning for warning in model.summary.warnings
    )
    assert model.score(record(step(LEAK, 11))).abnormal[100:].mean() > 0.95


@pytest.mark.parametrize("moment", [datetime.fromtimestamp(START + 1050 * PERIOD, UTC), 1050])
def test_the_engineer_can_keep_one_upset_and_leave_out_another(moment):
    history = _history((1000, 1100))
    history.values[3000:3100] += WEAR
    model = somwatch.train(history, settings={"keep": [moment]})
    assert [upset.kept for upset in model.summary.upsets] == [True, False]
    assert [raised(model.score(record(step(offset, 12)))) for offset in (LEAK, WEAR)] == [0, 1]


def test_one_brief_repeat_does_not_make_an_upset_normal():
    model = somwatch.train(_history((1000, 1060), (3000, 3060)))
    assert [upset.row for upset in model.summary.upsets] == pytest.approx([1000, 3000], abs=15)
    assert model.score(record(step(LEAK, 11))).abnormal[100:].mean() > 0.95


def test_a_short_mode_that_keeps_coming_again_is_learned():
    model = somwatch.train(_history((500, 580), (1900, 1980), (3300, 3380)))
    assert model.summary.upsets == ()
    assert raised(model.score(record(step(LEAK, 13)))) == 0


def test_a_lasting_change_of_mode_is_no_upset():
    model = somwatch.train(_history((2500, 4000)))
    assert model.summary.upsets == ()
    assert model.score(record(readings(300, 14) + LEAK / 2)).abnormal.mean() > 0.5


def test_the_way_from_one_mode_to_another_is_no_upset():
    way = np.clip((np.arange(4000) - 2000) / 40, 0, 1)
    assert somwatch.train(record(with_fault(3 * LEAK, way, 10))).summary.upsets == ()


def test_a_clean_history_loses_nothing(model):
    assert model.summary.upsets == ()


def test_the_chance_peaks_of_many_heavy_tailed_sensors_are_no_upsets():
    assert somwatch.train(record(process(1000, 0))).summary.upsets == ()


def test_no_more_than_fifteen_percent_of_a_history_is_left_out():
    history = readings(4000, 10)
    for start, offset in ((500, LEAK), (1500, WEAR), (2500, -LEAK)):
        history[start : start + 280] += offset
    assert 280 <= sum(upset.rows for upset in somwatch.train(record(history)).summary.upsets) <= 600


def test_a_large_upset_does_not_hide_a_small_one():
    history = _history((1000, 1150), offset=20 * LEAK)
    history.values[3000:3100] += LEAK
    rows = [upset.row for upset in somwatch.train(history).summary.upsets]
    assert rows == pytest.approx([1000, 3000], abs=15)


def test_either_export_finds_the_later_fault(shared_data):
    folder = shared_data / "exports" / "faults" / "upset-in-history"
    models = [somwatch.train(path) for path in sorted(folder.glob("*.csv")) if path.stem != "later-fault"]
    assert sorted(len(model.summary.upsets) for model in models) == [0, 1]
    clean, dirty = (np.mean(model.score(folder / "later-fault.csv").abnormal) for model in models)
    assert clean > 0.2
    assert dirty == pytest.approx(clean, abs=0.05)


@pytest.mark.parametrize("empty", [slice(4600), slice(400, None)], ids=["at first", "later"])
def test_a_history_that_is_nearly_all_empty_is_learned_from_the_rest(empty):
    values = readings(5000, 0)
    values[empty] = np.nan
    model = somwatch.train(record(values))
    assert model.summary.upsets == ()
    assert not model.score(record(readings(500, 1))).alarms.any()
    assert model.score(record(readings(50, 2) + LEAK)).alarms[-1]
