"""Backtests of the demo plant's model on runs that it has not seen."""

import json
from dataclasses import replace

import numpy as np
import pytest

from somwatch import InputError, train
from somwatch.detection.verdicts import PROCESS
from somwatch.recordings import Event, ReadOptions, Recording
from somwatch.reports import backtest, to_json, wording
from somwatch_service.demo_plant import PERIOD_S, history, simulate

LATER = 1_900_000_000.0
ONSET = 200


def unseen(fault, label=None):
    """Healthy running, then from row ONSET a sudden fault."""
    run = simulate(fault, rows=300, onset=ONSET, ramp=0, seed=901, start=LATER).recording
    labels = np.array(["normal"] * ONSET + [label or fault or "normal"] * (300 - ONSET), dtype=object)
    return replace(run, labels=labels)


def test_an_event_is_caught_when_the_live_detector_alarms(plant_model):
    run = unseen("cavitation")
    first_alarm = int(np.argmax(plant_model.score(run).alarms & int(PROCESS) != 0))
    result = backtest(plant_model, run)

    (event,) = result.events
    assert (event.start.row, event.end.row) == (ONSET, 299)
    assert event.somwatch.raised.row == first_alarm
    assert event.somwatch.lead_s == (ONSET - first_alarm) * PERIOD_S
    assert (event.named, event.named_right) == ("cavitation", True)
    assert event.blamed[0].actual != event.blamed[0].expected
    assert event.baseline.caught
    assert result.confusion["normal"] == {"normal": ONSET}
    assert result.confusion["cavitation"]["normal"] == first_alarm - ONSET
    assert result.warnings == ()


def test_an_event_that_left_no_trace_is_missed(plant_model):
    result = backtest(plant_model, unseen(None, label="cavitation"))
    (event,) = result.events
    assert (event.somwatch.caught, event.named, event.named_right) == (False, None, False)
    assert result.somwatch.caught == 0


def test_an_event_in_a_data_gap_is_named_and_one_outside_the_period_is_not(plant_model):
    run = replace(unseen("cavitation"), labels=None, assets=np.full(300, "Pump", object))
    times = run.times
    events = [
        Event(times[60], times[80], "seal_leak", "Pump"),
        Event(times[60], times[80], "fouling", "Another pump"),
        Event(times[0] - 9000, times[0] - 8000, "fouling", "Pump"),
        Event(times[ONSET], times[-1], "cavitation", "Pump"),
    ]
    recorded = run.take(np.r_[:50, 100:300])
    result = backtest(plant_model, recorded, events=events)
    assert [event.label for event in result.events] == ["cavitation"]
    (gap,) = json.loads(to_json(result))["events_in_gaps"]
    assert (gap["label"], gap["asset"], gap["start_time"][:16]) == ("seal_leak", "Pump", "2030-03-17T18:46")
    assert "seal_leak on Pump at 2030-03-17 18:46" in result.warnings[0]
    assert wording.headline(result).endswith("1 more event fell in a gap in the data.")
    assert "Events in a data gap" in [table.title for table in wording.tables(result)]

    # The period that was asked for can begin in a gap.
    asked = backtest(plant_model, recorded, events=events, options=ReadOptions(since="2030-03-17T18:40"))
    assert [gap.label for gap in asked.events_in_gaps] == ["seal_leak"]


def test_an_event_that_has_not_ended_can_lie_in_a_data_gap(plant_model):
    run = replace(unseen(None), labels=None)
    events = [Event(run.times[-1] + 3600, np.inf, "seal_leak")]
    result = backtest(plant_model, run, events=events, options=ReadOptions(until="2031-01-01"))
    (gap,) = json.loads(to_json(result))["events_in_gaps"]
    assert (gap["label"], gap["end_time"]) == ("seal_leak", None)
    (table,) = (table for table in wording.tables(result) if table.title == "Events in a data gap")
    assert table.rows[0][-1] == "not ended"


def test_a_wrong_name_is_caught_but_not_right(plant_model):
    (event,) = backtest(plant_model, unseen("cavitation", label="fouling")).events
    assert (event.somwatch.caught, event.named, event.named_right) == (True, "cavitation", False)


def test_a_fault_is_known_however_its_name_is_typed(plant_model):
    run = replace(unseen("motor_overheating"), labels=None)
    result = backtest(plant_model, run, events=[Event(run.times[ONSET], run.times[-1], "Motor overheating")])
    (event,) = result.events
    assert (event.label, event.taught, event.named_right) == ("motor_overheating", True, True)
    assert set(result.confusion) == {"normal", "motor_overheating"}


def test_false_alarms_are_rated_by_running_time_not_by_the_calendar(plant_model):
    run = unseen("cavitation", label="normal")
    times = run.times + 30 * 86_400 * (np.arange(len(run)) >= 50)
    result = backtest(plant_model, replace(run, times=times, labels=None))
    assert [alarm.named for alarm in result.false_alarms] == ["cavitation"]
    assert result.healthy_s == len(run) * PERIOD_S
    weeks = result.healthy_s / 604_800
    assert result.somwatch.false_alarms_per_week == pytest.approx(1 / weeks)
    assert result.somwatch.false_alarms_per_week_at_most == pytest.approx(4.744 / weeks, rel=1e-3)
    assert "every alarm counts as false" in result.warnings[0]


def test_an_alarm_ahead_of_the_work_order_is_early(plant_model):
    run = replace(unseen("cavitation"), labels=None)
    result = backtest(plant_model, run, events=[Event(run.times[260], run.times[-1], "cavitation")])
    assert 30 < result.events[0].somwatch.lead_rows <= 60
    assert result.false_alarms == ()


def test_an_excluded_period_counts_for_nothing(plant_model):
    run = replace(unseen("cavitation"), labels=None)
    result = backtest(plant_model, run, events=[Event(run.times[ONSET], run.times[-1], "exclude")])
    assert (result.events, result.false_alarms, result.sensor_alarms) == ((), (), ())
    assert result.healthy_s == ONSET * PERIOD_S


def test_interleaved_assets_are_judged_apart(plant_model):
    sick, well = unseen("cavitation"), unseen(None)
    columns = [
        np.stack([getattr(sick, name), getattr(well, name)], axis=1).reshape(2 * len(sick), -1).squeeze()
        for name in ("values", "times", "labels")
    ]
    assets = np.array(["sick", "well"] * len(sick), dtype=object)
    (event,) = backtest(plant_model, Recording(sick.sensors, *columns, assets)).events
    assert event == replace(backtest(plant_model, sick).events[0], source="sick")


def test_a_dead_sensor_is_listed_apart_from_false_alarms(plant_model):
    run = unseen(None)
    run.values[100:, 2] = np.nan
    result = backtest(plant_model, run)
    assert [alarm.sensors for alarm in result.sensor_alarms] == [(run.sensors[2],)]
    assert result.false_alarms == ()


def test_overlap_with_training_is_counted(plant_model):
    seen = history()[0]
    (warning,) = backtest(plant_model, [seen, unseen(None)]).warnings
    assert warning.startswith(f"{len(seen):,} readings")
    assert "overlap the training period" in warning


def test_blindness_does_not_pass_for_a_quiet_record(plant_model):
    run = unseen(None)
    run.values[:] = np.nan
    result = backtest(plant_model, run)
    assert "Only 0% of the readings could be judged" in result.warnings[0]
    assert result.somwatch.false_alarms_per_week is None


def test_json_has_iso_times_or_none(plant_model):
    run = unseen("cavitation")
    timed, untimed = (json.loads(to_json(backtest(plant_model, r))) for r in (run, replace(run, times=None)))
    assert timed["events"][0]["start"] == {"row": ONSET, "time": "2030-03-17T21:06:40Z"}
    assert untimed["events"][0]["start"] == {"row": ONSET, "time": None}
    assert untimed["events"][0]["somwatch"]["lead_rows"] <= 0
    assert untimed["somwatch"]["false_alarms_per_week"] is None


def test_a_counter_does_not_handicap_the_baseline():
    values = np.random.default_rng(0).normal(size=(3000, 4))
    values[:, 0] = np.cumsum(10 + values[:, 0])
    result = backtest(train(values[:1000]), values[1000:])
    assert result.baseline.healthy_share_in_alarm < 0.01


def test_a_real_historian_export(shared_data, tmp_path):
    export = shared_data / "exports" / "plant_historian.csv"
    events = tmp_path / "events.csv"
    events.write_text("start,end,label\n2018-01-02 06:00,2018-01-02 09:00,upset\n")
    model = train(export, options=ReadOptions(until="2018-01-01"))
    result = backtest(model, export, options=ReadOptions(since="2018-01-01"), events=events)
    (event,) = result.events
    assert result.readings == 865
    assert not any("overlap" in warning for warning in result.warnings)
    assert event.somwatch.caught
    assert "tag102" in [blame.sensor for blame in event.blamed]
    assert result.somwatch.healthy_share_in_alarm < result.baseline.healthy_share_in_alarm


def test_no_readings_is_an_error(plant_model):
    with pytest.raises(InputError, match="no readings"):
        backtest(plant_model, Recording(plant_model.sensors, np.empty((0, len(plant_model.sensors)))))
