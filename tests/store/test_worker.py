"""From stream entries to verdicts, alarms and evidence."""

import json
from dataclasses import replace

import numpy as np
import pytest
import redis

from somwatch.alarms import Action, AlarmState
from somwatch.detection.timing.order import check_order
from somwatch.detection.verdicts import Condition
from somwatch.errors import InputError
from somwatch_service import demo_plant
from somwatch_service.publisher import Publisher
from somwatch_service.store import DEFAULT_STREAM, AlarmFilter, NotFound, Retention, Store
from somwatch_service.store.lease import Commit
from somwatch_service.worker import Worker, WorkerOptions, checkpoints, display
from somwatch_service.worker.tally import tally_rows
from tests.servers import wait_for
from tests.store.plant import (
    ONSET,
    history,
    offline_story,
    readings,
    run_of,
    same,
    scored,
    send,
    status,
    story,
)


def test_every_form_gives_the_offline_verdicts_and_alarms(store, worker, redis_url, plant_model):
    run = run_of("cavitation")
    with redis.Redis.from_url(redis_url) as client, client.pipeline(transaction=False) as pipe:
        for fields, data in zip(readings("fields", run), readings("json", run), strict=True):
            pipe.xadd(DEFAULT_STREAM, fields)
            pipe.xadd(DEFAULT_STREAM, {"body": json.dumps(data)})
            for sensor in run.sensors:
                pipe.xadd(
                    DEFAULT_STREAM,
                    {"asset": "tags", "time": data["time"], "tag": sensor, "value": data[sensor]},
                )
        pipe.execute()
    store.append(readings("rest", run))
    send(store, "packed", run)
    for asset in ("fields", "json", "tags", "rest", "packed"):
        assert scored(store, asset, len(run)).verdict == plant_model.score(run)[-1]
        assert story(history(store, asset=asset)) == offline_story(plant_model, asset, run)
    assert {(alarm.kind, alarm.fault) for alarm in store.alarms.open()} == {("fault", "cavitation")}
    assert (status(store).counts.readings, status(store).counts.dead_letters) == (5 * len(run), 0)


def test_it_runs_on_the_stand_in(plant_model):
    store, run = Store.in_memory(), run_of("cavitation")
    assert store.check() == []
    store.models.seed("default", plant_model.to_bytes())
    with Worker(store):
        send(store, "pump", run)
        scored(store, "pump", len(run))
        assert store.health().ready
    (alarm,) = store.alarms.open()
    assert store.alarms.act(alarm.id, Action.ACK, "ann").state is AlarmState.ACKNOWLEDGED
    assert same(store.trail("pump").values, run.values[-200:])
    assert len(store.events.follow(store.events.follow(None, 0)[1], 0.01)[0]) == 0


def test_an_alarm_keeps_its_evidence_after_the_stream_is_trimmed(store, plant_model):
    run, verdicts = run_of("cavitation"), plant_model.score(run_of("cavitation"))
    raised = int(np.flatnonzero(verdicts.alarms)[0])
    for rows in (slice(ONSET - 10), slice(ONSET - 10, ONSET + 50), slice(ONSET + 50, None)):
        with Worker(store):  # three workers in turn: the lead-in and the rest both cross a restart
            send(store, "pump", run, rows)
            scored(store, "pump", rows.stop or len(run))
    assert status(store).length == 0
    (alarm,) = store.alarms.open()
    evidence = store.alarms.evidence(alarm.id)
    rows = slice(raised - 99, raised - 99 + len(evidence.trail.times))
    assert rows.stop > raised + 200
    assert same(evidence.trail.values, run.values[rows])
    assert same(evidence.trail.bmu, verdicts.bmu[rows])
    assert np.allclose(evidence.trail.expected, verdicts.expected[rows], rtol=1e-6)
    assert list(evidence.recording("pitting").labels[98:100]) == ["", "pitting"]
    assert (alarm.model, alarm.raised_at.timestamp()) == ("default:1", run.times[raised])
    assert alarm.message.startswith("pump has cavitation; ")
    assert alarm.advice == plant_model.advice["cavitation"]
    assert alarm.blame[0].unit == plant_model.units[alarm.blame[0].sensor]


def test_a_drift_warning_reads_with_the_latest_figures_and_becomes_its_fault(store, worker, plant_model):
    run = demo_plant.simulate("cavitation", rows=500, onset=100, ramp=300, seed=1).recording
    verdicts = plant_model.score(run)
    row = int(np.flatnonzero((verdicts.alarms == Condition.DRIFT) & (verdicts.drift_eta_s > 0))[-1])
    send(store, "pump", run, slice(row + 1))
    scored(store, "pump", row + 1)
    (warning,) = store.alarms.page().items
    assert warning.message.startswith("pump is drifting toward cavitation, about ")
    assert warning.drift_eta_s == verdicts.drift_eta_s[row]
    assert warning.blame[0].actual == run.values[row, run.sensors.index(warning.blame[0].sensor)]
    send(store, "pump", run, slice(row + 1, None))
    scored(store, "pump", 500)
    assert [(alarm.id, alarm.kind) for alarm in store.alarms.open()] == [(warning.id, "fault")]


def test_malformed_entries_go_to_a_bounded_dead_letter_stream_and_stop_nothing(connect, redis_url):
    store = connect(redis_url, retention=Retention(dead_letters=5))
    store.add_entries(DEFAULT_STREAM, [("data", b"{\xff%d" % number) for number in range(20)])
    send(store, "pump", run_of(None))
    with Worker(store):
        scored(store, "pump", 400)
    letters = store.dead_letters.newest()
    assert (status(store).counts.dead_letters, len(letters)) == (20, 5)
    assert "See its dead letters" in store.health().warnings[0]
    assert "JSON cannot be read" in letters[0].reason
    assert letters[0].excerpt == "data {\ufffd19"


def test_differences_in_sensors_are_shown_and_repeats_are_skipped(store, worker):
    sent = [reading | {"ambient": 3} for reading in readings("pump", run_of(None), slice(5))]
    lacking = run_of(None).sensors[2]
    for reading in sent:
        del reading[lacking]
    store.append([*sent[:4], sent[3], sent[1], sent[4]])
    asset = scored(store, "pump", 5)
    assert (asset.missing, asset.ignored, asset.skipped) == ((lacking,), ("ambient",), 2)


def test_that_a_source_means_bad_by_0_outlasts_a_restart(store):
    run = run_of(None)
    for row, quality in enumerate([192, 0]):
        with Worker(store):
            store.append([readings("pump", run)[row] | {"quality": quality}])
            asset = scored(store, "pump", row + 1)
    assert (asset.missing, asset.ignored) == (run.sensors, ())


def test_a_stream_takes_only_so_many_assets_and_a_retired_one_makes_room(store):
    with Worker(store, WorkerOptions(max_assets=2)):
        for asset in "abc":
            send(store, asset, run_of("cavitation"), slice(200))
        assert "limit of 2 assets" in wait_for(store.dead_letters.newest)[0].reason
        scored(store, "a", 200)
        store.forget_asset("a", "ann", "scrapped")
        wait_for(lambda: [asset.asset for asset in store.assets()] == ["b"])
        send(store, "c", run_of(None))
        scored(store, "c", 400)
    assert [alarm.asset for alarm in store.alarms.open()] == ["b"]
    last = history(store, asset="a")[-1]
    assert (last.action, last.by, last.reason) == ("retired", "ann", "scrapped")


def test_a_feed_that_stops_raises_one_no_data_alarm_and_leaves_the_fault_alone(store):
    run = run_of("cavitation")
    send(store, "pump", run, slice(300))
    for _ in range(2):  # and a restart does not repeat it
        with Worker(store, WorkerOptions(no_data_after_s=0.2)):
            wait_for(lambda: store.asset("pump").silent, ignore=(NotFound,))
            send(store, "pump", run, slice(299, 300))  # a gateway that repeats itself is still silent
            wait_for(lambda: status(store).lag == 0 and store.asset("pump").skipped)
    assert [(alarm.kind, alarm.active) for alarm in store.alarms.open()] == [
        ("no_data", True),
        ("fault", True),
    ]
    before = len(history(store))
    with Worker(store):
        send(store, "pump", run, slice(300, None))
        assert not scored(store, "pump", 400).silent
    assert [(event.action, event.alarm.kind) for event in history(store)[before:]] == [
        ("returned", "no_data")
    ]
    assert status(store).counts.alarms["no_data"] == 1


def test_a_second_failed_sensor_is_not_hidden_by_the_first(store, worker):
    run = run_of(None)
    values = run.values.copy()
    values[50:, 1], values[250:, 5] = values[50, 1], values[250, 5]
    send(store, "pump", replace(run, values=values), slice(240))
    scored(store, "pump", 240)
    (first,) = store.alarms.page(AlarmFilter(kind="sensor")).items
    store.alarms.act(first.id, Action.ACK, "ann")
    send(store, "pump", replace(run, values=values), slice(240, None))
    scored(store, "pump", 400)
    after = store.alarms.get(first.id)
    assert (first.sensors, after.sensors) == (run.sensors[1:2], (run.sensors[1], run.sensors[5]))
    assert after.state is AlarmState.UNACKNOWLEDGED


def test_a_shelf_ends_across_a_restart_with_nothing_sent(store):
    with Worker(store):
        send(store, "pump", run_of("cavitation"))
        scored(store, "pump", 400)
    (alarm,) = store.alarms.open()
    store.alarms.act(alarm.id, Action.ACK, "ann")
    assert store.alarms.act(alarm.id, Action.SHELVE, "ann", "testing", 0.5).state is AlarmState.SHELVED
    with Worker(store):
        wait_for(lambda: store.alarms.get(alarm.id).state is AlarmState.UNACKNOWLEDGED)
    assert (history(store)[-1].action, history(store)[-1].announce) == ("shelf_expired", True)


def test_memory_in_redis_stops_growing(connect, redis_url):
    store = connect(redis_url, retention=Retention(alarms=6, evidence=2, events=10))
    run = run_of("cavitation")
    cycle = np.r_[100:180, 0:100]
    values = run.values[np.tile(cycle, 150)]
    with Worker(store), redis.Redis.from_url(redis_url) as client:
        Publisher(store).send("pump", run.sensors, values, run.times[0] + 60 * np.arange(len(values)))
        scored(store, "pump", len(values))
        assert sum(status(store).counts.alarms.values()) >= 150
        kept = len(store.alarms.open())
        wait_for(
            lambda: (
                len(store.alarms.page(AlarmFilter(all=True)).items) == 6 + kept and not status(store).length
            )
        )
        prefix = f"somwatch:{{{DEFAULT_STREAM}}}:"
        assert len(client.keys(prefix + "evidence:*")) == 2 + kept
        assert client.zcard(prefix + "order") == 2 * client.hlen(prefix + "alarms") == 2 * (6 + kept)
        assert client.xlen(prefix + "events") <= 110  # Redis trims whole blocks of up to 100
        assert client.llen(prefix + "trail:pump") == 200
    with pytest.raises(NotFound, match="no evidence"):
        store.alarms.evidence(store.alarms.page(AlarmFilter(all=True)).items[-1].id)


def test_bad_readings_are_refused_before_any_is_added(store):
    good = readings("pump", run_of(None), slice(1))
    with pytest.raises(InputError, match="Reading 2: The time 'soon'"):
        store.append([*good, {"time": "soon"}])
    with pytest.raises(NotFound, match="No worker reads"):
        store.append(good, stream="typo")
    with pytest.raises(InputError, match="2 sensors"):
        Publisher(store).send("pump", ["a", "b"], [[1, 2, 3]])
    assert status(store).length == 0


def test_a_frame_of_one_row_needs_no_kernel_that_the_warm_up_did_not_compile(store, worker):
    send(store, "pump", run_of(None), slice(1))
    scored(store, "pump", 1)
    assert len(check_order.signatures) == len(tally_rows.signatures) == 1


def test_a_checkpoint_in_small_commits_shows_each_asset_before_saving_it(store, monkeypatch):
    run, names = run_of(None), [f"pump-{k}" for k in range(12)]
    shown, unshown, trims = {}, [], []
    live, states, checkpoint = Commit.live, Commit.states, Commit.checkpoint

    def showing(commit, assets):
        shown.update((asset.asset, asset.readings) for asset in assets)
        live(commit, assets)

    def saving(commit, assets):
        unshown.extend(name for name, saved in assets.items() if saved.readings > shown.get(name, 0))
        states(commit, assets)

    monkeypatch.setattr(Commit, "live", showing)
    monkeypatch.setattr(Commit, "states", saving)
    monkeypatch.setattr(Commit, "checkpoint", lambda *given: trims.append(given[2]) or checkpoint(*given))
    monkeypatch.setattr(display, "SHOWN", 8)
    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", (0, 0))
    monkeypatch.setattr(checkpoints, "TRIM_ENTRIES", 1)
    for row in range(3):
        Publisher(store).send(names, run.sensors, run.values[[row] * 12], run.times[[row] * 12])
    with Worker(store):
        wait_for(lambda: (now := status(store)).counts.entries == 3 and now.length == 0, "the trim")
        assert {asset.asset: asset.readings for asset in store.assets()} == dict.fromkeys(names, 3)
    assert not unshown
    assert 1 in trims
