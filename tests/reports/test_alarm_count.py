"""A backtest counts the alarms that the service raises."""

from dataclasses import replace

import numpy as np

import somwatch
from somwatch.alarms import Kind
from somwatch.alarms.replay import AlarmSpan, replay_alarms
from somwatch.detection.verdicts import Condition, Reason
from somwatch.recordings import ReadOptions, as_recordings, label_recordings
from somwatch.reports import backtest
from somwatch_service import demo_plant
from somwatch_service.demo_plant import export
from somwatch_service.store import AlarmFilter, Store
from somwatch_service.worker import Worker
from tests.store.plant import run_of, scored, send


def test_what_takes_a_faults_place_is_another_alarm_and_an_escalation_is_not(plant_model):
    drift, fault = Condition.DRIFT, Condition.FAULT
    timeline = [(0, -1), (drift, 0), (fault, 0), (drift, 0), (drift, 1), (0, -1), (drift, 1), (0, -1)]
    alarms, alarm_fault = np.array(timeline, np.int32).T
    verdicts = plant_model.score(run_of(None)).take(slice(len(timeline)))
    verdicts.alarm_stage[4:] = 1
    verdicts.standing[:] = alarms * (10 + alarm_fault)
    verdicts.reason[5] = Reason.LATE  # which ends nothing
    spans = replay_alarms(replace(verdicts, alarms=alarms, alarm_fault=alarm_fault))
    assert spans == [AlarmSpan(Kind.DRIFT, slice(1, 4)), AlarmSpan(Kind.DRIFT, slice(4, 7))]


def test_healthy_days_with_more_vibration_on_the_tutorials_model(tmp_path, redis_url):
    (tmp_path / "skid.csv").write_text(export.historian_export(), "utf-8")
    (tmp_path / "work_orders.csv").write_text(export.work_orders(), "utf-8")
    history = as_recordings(tmp_path / "skid.csv", ReadOptions(until="2025-01-15"))
    model = somwatch.train(label_recordings(history, tmp_path / "work_orders.csv", margin_s=4 * 3600))
    store = Store.connect(redis_url)
    store.models.seed("default", model.to_bytes())
    with Worker(store):
        for seed in range(4):
            day, asset = demo_plant.simulate(None, rows=1440, seed=seed).recording, f"pump {seed}"
            day.values[:, day.sensors.index("vibration")] += 0.6
            send(store, asset, day)
            scored(store, asset, len(day))
            raised = store.alarms.page(AlarmFilter(all=True, asset=asset), limit=1000).items[::-1]
            result = backtest(model, day)
            assert result.somwatch.false_alarms == len(raised) > 0
            assert [a.start.time for a in result.false_alarms] == [a.raised_at.timestamp() for a in raised]
    store.close()
