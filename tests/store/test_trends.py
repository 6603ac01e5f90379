"""Trends through crashes and thinning, and the recent rows of a large fleet."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import redis

from somwatch.detection.verdicts import State
from somwatch_service.store import Unavailable
from somwatch_service.store.keys import STREAMS
from somwatch_service.store.lease import Lease
from somwatch_service.store.records import SavedAsset
from somwatch_service.trends.records import DAY_S, TrendPart, TrendTable, widened
from somwatch_service.trends.series import series
from somwatch_service.trends.thinning import TrendRoom, thinned
from somwatch_service.worker import (
    Worker,
    WorkerOptions,
    checkpoints,
    departures,
    recent_rows,
    session,
    worker,
)
from somwatch_service.worker.folding import FINEST
from somwatch_service.worker.trend_buffer import TrendBuffer
from tests.servers import wait_for
from tests.store.plant import history, run_of, same, scored, send


def test_a_crash_before_or_after_any_commit_loses_and_doubles_nothing(store, plant_model, monkeypatch):
    run, names, random, finish = run_of("cavitation"), "abc", np.random.default_rng(0), Lease.finish
    crashes = []

    def crashing(lease, commit):
        if (chance := random.random()) > 0.04:
            written = finish(lease, commit)
        if chance < 0.08:
            crashes.append(chance)
            raise Unavailable("Redis is unreachable")
        return written

    monkeypatch.setattr(checkpoints, "PART_BYTES", (1, 1))
    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", (0, 0))
    monkeypatch.setattr(session, "ROUND_S", 0)
    monkeypatch.setattr(worker, "LOOK_S", 0.005)
    monkeypatch.setattr("somwatch_service.worker.fleet.TrackedAssets.batch_rows", 10)
    monkeypatch.setattr(Lease, "finish", crashing)
    for start in range(0, 400, 10):
        for name in names:
            send(store, name, run, slice(start, start + 10))
    with Worker(store):
        for name in names:
            assert scored(store, name, 400).verdict == plant_model.score(run)[-1]
            found = store.trends.of(name, sensors=["flow"]).series
            steps = ((run.times - found.times[0]) // found.step_s).astype(int)
            flow = run.values[:, run.sensors.index("flow")]
            assert found.readings.tolist() == np.bincount(steps).tolist()
            sums = np.nan_to_num(found.sensors["flow"].mean) * found.readings
            assert sums == pytest.approx(np.bincount(steps, flow), rel=1e-5)
            assert found.seconds.sum() == pytest.approx(400 * 60)
            assert len(history(store, asset=name, action="raised")) == 1
    assert len(crashes) > 5


def test_a_trend_follows_its_asset_to_another_stream_and_back_through_crashes(
    connect, redis_url, monkeypatch
):
    run, crashes, finish = run_of(None), [], Lease.finish

    def crashing(lease, commit):
        """Once on each stream after each move, when a trend has been written and the states have not."""
        written = finish(lease, commit)
        if lease.keys.stream in crashes and lease.keys.trend_heads in commit._types:
            crashes.remove(lease.keys.stream)
            raise Unavailable("Redis is unreachable")
        return written

    def whole(store, rows):
        wait_for(store.assets)
        found = wait_for(lambda: (s := store.trends.of("p").series).readings.sum() >= rows and s)
        steps = ((run.times[:rows] - found.times[0]) // found.step_s).astype(int)
        assert found.readings.tolist() == np.bincount(steps).tolist()
        assert found.seconds.sum() == pytest.approx(rows * 60)
        wait_for(lambda: run.times[rows - 1] in store.trail("p").times, "its latest reading")
        latest = store.trail("p").values
        assert len(latest) > 100  # more than it sent since any move
        assert same(latest, run.values[rows - len(latest) : rows])

    monkeypatch.setattr(checkpoints, "PART_BYTES", (1, 1))
    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", (0, 0))
    monkeypatch.setattr(worker, "LOOK_S", 0.005)
    monkeypatch.setattr(Lease, "finish", crashing)
    store = connect(redis_url, ["a", "b"])
    with Worker(store):
        for stream, start, stop in ("a", 0, 230), ("b", 230, 260), ("a", 260, 300):
            crashes.append(stream)
            send(store, "p", run, slice(start, stop), stream)
            whole(store, stop)
            wait_for(lambda: not crashes)
            assert store.homes(["p"]) == {"p": stream}

    with redis.Redis.from_url(redis_url) as client:
        client.srem(STREAMS, "a", "b")
    store = connect(redis_url, ["c"])
    with Worker(store):
        send(store, "p", run, slice(300, None))
        scored(store, "p", 100)
        whole(store, 400)
        ends = (datetime.fromtimestamp(run.times[end] + shift, UTC) for end, shift in ((0, -60), (-1, 300)))
        (kept,) = store.trends.health(store.assets(), *ends)
        assert (kept.whole, kept.series.readings.sum()) == (True, 400)
        assert same(store.trends.readings("p", None, None).times[-300:], run.times[-300:])
        store.forget_asset("p")
        wait_for(lambda: not store.assets())
        send(store, "p", run, slice(390, None))
        scored(store, "p", 10)
        assert store.trends.of("p").series.readings.sum() == 10


def test_a_stream_that_an_asset_has_left_has_no_alarm_for_it(connect, redis_url, monkeypatch):
    monkeypatch.setattr(departures, "LOOK_S", 0.05)
    store, run = connect(redis_url, ["a", "b"]), run_of("cavitation")

    def standing():
        return {(alarm.asset, alarm.stream, alarm.kind) for alarm in store.alarms.open() if alarm.active}

    with Worker(store, WorkerOptions(no_data_after_s=0.5)):
        send(store, "paused", run, slice(200), "a")
        wait_for(lambda: standing() == {("paused", "a", "fault"), ("paused", "a", "no_data")})
        send(store, "prompt", run, slice(200), "a")
        scored(store, "prompt", 200)
        for name in ("prompt", "paused"):
            send(store, name, run, slice(200, None), "b")
        wait_for(lambda: standing() == set(product(["paused", "prompt"], "b", ["fault", "no_data"])))


def test_a_back_fill_or_a_copy_on_another_stream_clears_no_alarm(connect, redis_url):
    store, run = connect(redis_url, ["a", "b"]), run_of("cavitation")
    elsewhere = {"filled": slice(20), "copied": slice(199, 200), "moved": slice(200, 201)}
    with Worker(store):
        for name, rows in elsewhere.items():
            send(store, name, run, slice(200), "a")
            scored(store, name, 200)
            send(store, name, run, rows, "b")
        wait_for(lambda: store.homes(list(elsewhere)) == dict.fromkeys(elsewhere, "b"))
        assert store.moved_from("a", list(elsewhere)) == {"moved"}


@pytest.mark.parametrize("size", [100_000, 1_000_000])
def test_thinning_keeps_the_extremes_means_and_times_of_every_day_that_it_promises(plant_model, size):
    """Over 400 days, a week at a time, with values missing, a stop, and a wrong date."""
    random, sensors = np.random.default_rng(1), len(plant_model.sensors)
    times = 1.5e9 // DAY_S * DAY_S + 1800.0 * np.arange(400 * 48)
    values = plant_model.basis.profile.centre + random.standard_t(2, (len(times), sensors))
    values[random.random(values.shape) < 0.1] = np.nan
    sent, score = times.copy(), random.random(len(times))
    sent[5000] += 1e9
    state = np.where(np.arange(len(times)) % 480 < 7, State.STOPPED, State.NORMAL).astype(np.int32)
    buffer, room = TrendBuffer("m", plant_model), TrendRoom(size, sensors)
    buffer.add(0, SavedAsset("", b"", 0, 0, 0, (), None), None)
    kept = [TrendTable.join(part, []) for part in TrendPart]
    for rows in np.array_split(np.arange(len(times)), 20):
        none = np.zeros(len(rows), np.int32)
        figures = dict.fromkeys(("reason", "alarms", "past_alarm", "bmu"), none) | {"past": none > 0}
        figures |= {
            "time": sent[rows],
            "interval": np.full(len(rows), 1800.0),
            "state": state[rows],
            "actual": values[rows],
            "expected": values[rows] + 1,
        }
        verdicts = SimpleNamespace(**figures, score=score[rows], drift_progress=score[rows])
        buffer.fold(none.astype(np.int64), verdicts, FINEST)
        ((_, parcel),) = buffer.take([None], None)
        joined = (TrendTable.join(old.part, [old, new]) for old, new in zip(kept, parcel.tables, strict=True))
        kept = [thinned(table, room.of(table.part), parcel.head.clock) for table in joined]
    assert sum(table.records.nbytes for table in kept) < size

    end, days = times[-1] + 1800, room.kept().sensors_s // DAY_S
    year = series(kept[0].records, kept[1], end - 366 * DAY_S, end, 366, 0)
    score[5000] = np.nan
    by_day, sensor = score[-366 * 48 :].reshape(366, 48), values[-days * 48 :, 3].reshape(days, 48)
    own = year.sensors[plant_model.sensors[3]]
    for stat, of in (("min", np.nanmin), ("mean", np.nanmean), ("max", np.nanmax)):
        assert getattr(year.score, stat) == pytest.approx(of(by_day, axis=1), rel=1e-5)
        assert getattr(own, stat)[-days:] == pytest.approx(of(sensor, axis=1), rel=1e-5)
    assert (own.expected - own.mean)[-days:] == pytest.approx(1, abs=1e-3)
    assert year.seconds[:, State.STOPPED].sum() == pytest.approx(1800 * np.count_nonzero(state[-366 * 48 :]))
    assert np.ptp(kept[2].records["time"]) > 14 * DAY_S


def test_values_of_six_digits_come_back_as_they_were_sent():
    random = np.random.default_rng(0)
    values = random.integers(-999_999, 999_999, 10_000) / 10.0 ** random.integers(0, 12, 10_000)
    assert same(widened(values.astype(np.float32)), values)


def test_a_large_fleets_evidence_has_its_hundred_readings(store, plant_model, monkeypatch):
    monkeypatch.setattr(recent_rows, "WHOLE_BYTES", 100_000)  # which is one asset
    monkeypatch.setattr("somwatch_service.worker.display.TRAILS", 0)  # so the ring alone must have them
    run = run_of("cavitation")
    run = replace(run, values=run.values.round(3))
    verdicts = plant_model.score(run)
    with Worker(store):
        send(store, "early", run, slice(120))  # whose rows are packed when the next comes
        send(store, "late", run)
        send(store, "early", run, slice(120, None))
        scored(store, "early", 400)
        alarms = store.alarms.open()
        assert len(alarms) == 2
        for alarm in alarms:
            raised = run.times.tolist().index(alarm.raised_at.timestamp())
            trail, rows = store.alarms.evidence(alarm.id).trail, slice(raised - 99, None)
            assert same(trail.values, run.values[rows])
            assert same(trail.times, run.times[rows])
            assert same(trail.bmu, verdicts.bmu[rows])
            profile = plant_model.basis.profile
            found, wanted = (
                (x - profile.centre) / profile.scale for x in (trail.expected, verdicts.expected[rows])
            )
            assert found == pytest.approx(wanted, rel=1e-3, abs=1e-3)
        since = datetime.fromtimestamp(run.times[-50], UTC)
        assert store.trends.of("late", since).series.step_s == 60
