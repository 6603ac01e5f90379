"""The memory budget, on a real Redis of a few megabytes."""

import numpy as np
import pytest
import redis

from somwatch.alarms import Action
from somwatch_service.publisher import Publisher
from somwatch_service.store import DEFAULT_STREAM, Full, NotFound, Unavailable
from somwatch_service.store.keys import Keys
from somwatch_service.store.lease import Commit
from somwatch_service.store.memory import Holdings, Tier
from somwatch_service.trends.thinning import Kept, TrendRoom
from somwatch_service.worker import Worker, WorkerOptions, checkpoints, pressure
from somwatch_service.worker.budget import ASSET_BYTES, CRITICAL, HIGH, SHARES, Budget
from somwatch_service.worker.trend_writer import OVERHEAD
from tests.servers import redis_server, wait_for
from tests.store.plant import history, run_of, scored, send, status

MB = 1 << 20


@pytest.fixture
def client(redis_url, monkeypatch):
    monkeypatch.setattr(pressure, "MEASURE_S", 0.05)
    with redis.from_url(redis_url) as client:
        yield client


def upset(store, assets):
    """All cavitate at once. The publisher gives up at the first refusal."""
    run, publisher = run_of("cavitation"), Publisher(store, patience_s=0)
    names = [f"pump {number}" for number in range(assets)]
    for start in range(0, len(run), 50):
        values, times = (
            np.repeat(column[start : start + 50], assets, 0) for column in (run.values, run.times)
        )
        publisher.send(names * 50, run.sensors, values, times)
        wait_for(lambda: not any(stream.lag for stream in store.health().streams))
    return names


def evidence_rows(store):
    def rows(alarm):
        try:
            return len(store.alarms.evidence(alarm.id).trail.times)
        except NotFound:
            return 0

    return {alarm.asset: rows(alarm) for alarm in store.alarms.open()}


def test_an_upset_with_more_evidence_than_fits_costs_no_reading_and_no_alarm(connect, redis_url, client):
    client.config_set("maxmemory", 24 * MB)
    store = connect(redis_url, [f"somwatch:{number}" for number in range(3)])
    with Worker(store):
        wait_for(lambda: store.health().ready)
        names = upset(store, 200)
        send(store, "later", run_of("cavitation"))
        scored(store, "later", 400)
        rows = evidence_rows(store)
        assert rows.keys() == {*names, "later"}
        assert rows["later"] >= 300 > min(rows.values())
        health = store.health()
        assert health.ready
        assert any("little or no evidence" in warning for warning in health.warnings)
        assert len(store.trail(names[0], wait_s=30).times) == 200


def test_a_flood_gives_up_its_evidence_before_an_alarm_of_the_same_minute(store):
    with Worker(store):
        send(store, "earlier", run_of("cavitation"))
        scored(store, "earlier", 400)
        upset(store, 10)
    (earlier,) = (alarm.id for alarm in store.alarms.open() if alarm.asset == "earlier")
    chosen = Holdings(store.lease(DEFAULT_STREAM, "worker", 5)).least_needed_evidence(100 * MB)
    assert len(chosen) == 6
    assert earlier not in chosen


def test_states_count_before_their_first_checkpoint(store, client, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", (600, 600))
    client.config_set("maxmemory", 64 * MB)
    client.set("another program's", bytes(22 * MB))
    run, assets = run_of(None), 2000
    with Worker(store):
        wait_for(lambda: store.health().ready)
        Publisher(store).send([f"new {n}" for n in range(assets)], run.sensors, run.values[[0] * assets])
        wait_for(lambda: any("latest readings" in warning for warning in store.health().warnings))
        assert client.hlen(Keys(DEFAULT_STREAM).states) == 0


def test_scored_entries_are_trimmed_before_they_take_the_room_of_new_ones(store, client, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", (600, 600))
    monkeypatch.setattr(pressure, "MEASURE_S", 600)
    run, publisher = run_of(None), Publisher(store, patience_s=0)
    client.config_set("maxmemory", client.info("memory")["used_memory"] + 4 * MB)
    with Worker(store):
        wait_for(lambda: store.health().ready)
        for frame in range(30):
            times = run.times[0] + 60 * (1600 * frame + np.arange(1600))
            publisher.send("pump", run.sensors, np.tile(run.values, (4, 1)), times)
            wait_for(lambda: not status(store).lag)
        scored(store, "pump", 30 * 1600)


def test_a_redis_that_is_over_its_limit_is_brought_back_with_every_alarm(store, client):
    with Worker(store):
        names = upset(store, 100)
    client.config_set("maxmemory", client.info("memory")["used_memory"] // 2)
    assert not store.health().ready
    with Worker(store):
        wait_for(
            lambda: (health := store.health()).ready and health.memory_used < CRITICAL * health.memory_max
        )
        send(store, "later", run_of(None))
        scored(store, "later", 400)
    rows = evidence_rows(store)
    assert rows.keys() == set(names)
    assert min(rows.values()) == 0 < max(rows.values())
    assert len(history(store, action="raised")) == len(names)


def test_assets_that_would_fill_redis_are_refused_and_the_others_stay_watched(store, client):
    client.config_set("maxmemory", 8 * MB)
    run = run_of(None)
    with Worker(store):
        send(store, "known", run, slice(10))
        Publisher(store).send([f"new {n}" for n in range(1000)], run.sensors, run.values[[0] * 1000])
        send(store, "known", run, slice(10, None))
        scored(store, "known", 400)
    assert "no room for more assets" in store.dead_letters.newest()[0].reason


def test_shortening_the_history_keeps_open_alarms_and_the_newest_events(store, client):
    with Worker(store):
        upset(store, 20)
        for alarm in store.alarms.open()[:10]:
            store.forget_asset(alarm.asset)
        wait_for(lambda: len(store.alarms.open()) == 10)
    last = store.alarms.act(store.alarms.open()[0].id, Action.ACK, "ann")
    holdings, before = Holdings(store.lease(DEFAULT_STREAM, "worker", 5)), len(history(store))
    size = holdings.measure([])[Tier.HISTORY]
    holdings.shorten_history(0.5)
    assert (len(store.alarms.open()), client.hlen(Keys(DEFAULT_STREAM).alarms)) == (10, 15)
    assert (len(history(store)), history(store)[-1].alarm) == (-(-before // 2), last)
    assert holdings.measure([])[Tier.HISTORY] < size


def test_a_redis_that_refuses_every_frame_is_not_ready(store, client):
    with Worker(store, WorkerOptions(lease_s=0.5)):
        wait_for(lambda: store.health().ready)
        client.config_set("maxmemory", client.info("memory")["used_memory"] + 2 * MB)
        assert store.health().ready

        def refused_and_not_ready():
            with pytest.raises(Full):
                store.add_entries(DEFAULT_STREAM, [("packed", bytes(3 * MB))])
            return status(store).refused_at

        wait_for(refused_and_not_ready)
        assert store.health().problems == ("Redis is full, and is refusing new readings.",)
        client.config_set("maxmemory", 100 * MB)
        wait_for(lambda: store.health().ready)
    client.config_set("maxmemory", client.info("memory")["used_memory"] + MB // 10)
    assert "Redis is full, and is refusing new readings." in store.health().problems


def test_a_redis_that_cannot_write_to_its_disk_says_so(tmp_path, connect):
    with redis_server(tmp_path, "--save", "3600 1") as (url, server), redis.from_url(url) as client:
        store, said = connect(url), "Redis cannot write to its disk, which may be full."
        (tmp_path / "dump.rdb").mkdir()
        client.bgsave()
        wait_for(lambda: said in store.health().problems)
        client.config_set("stop-writes-on-bgsave-error", "no")
        assert said not in store.health().problems
        server.kill()


def budget(first, assets=0, **held):
    """Sizes are percentages of the limit. `first` is what is never given up, `assets` included."""
    sizes = {tier: held.get(tier.name.lower(), 0) * ASSET_BYTES for tier in SHARES}
    return Budget(100 * ASSET_BYTES, first * ASSET_BYTES + sum(sizes.values()), sizes, (assets,), 0)


@pytest.mark.parametrize(
    ("situation", "giving"),
    [
        (budget(5, history=100 * HIGH - 6), []),
        (budget(5, trails=5, closed_evidence=8, history=60), [Tier.HISTORY]),
        (budget(5, trails=12, closed_evidence=25, history=38), [Tier.TRAILS, Tier.CLOSED_EVIDENCE]),
        (budget(40, trails=8, open_evidence=10, history=20), []),
        (budget(60, trails=8, open_evidence=10, history=20), [Tier.TRAILS, Tier.OPEN_EVIDENCE]),
        (budget(90, history=20), []),
        (budget(30, trends=25, history=30), [Tier.TRENDS]),
        (budget(90, trends=5), []),
        (budget(80, assets=80, trends=5), [Tier.TRENDS]),
        (budget(70, assets=70, history=20), [Tier.HISTORY]),
    ],
)
def test_tiers_give_way_in_order_and_the_history_last(situation, giving):
    assert list(situation.to_free()) == giving


@pytest.mark.parametrize("others", [0.05, 0.55, 0.85])
def test_a_hundred_assets_keep_their_month_and_year_whatever_else_is_stored(others):
    def kept(assets):
        whole = Budget(1 << 30, others * (1 << 30), dict.fromkeys(SHARES, 0.0), (assets,), 30_000)
        return TrendRoom(int(whole.for_trends() / OVERHEAD / assets), 52).kept()

    assert sum(SHARES.values()) <= HIGH
    assert kept(100) == Kept(sensors_s=31 * 86_400, health_s=366 * 86_400)
    assert kept(2000).health_s > 0
    assert kept(2000).sensors_s < kept(100).sensors_s


def test_a_crash_between_the_parts_of_a_checkpoint_changes_nothing(store, plant_model, monkeypatch):
    run, names, parts, write = run_of("cavitation"), ["a", "b", "c"], [], Commit.states

    def crashing(commit, states):
        parts.extend(name for name, saved in states.items() if saved.readings == 140)
        if parts == ["a", "b"]:
            raise Unavailable("Redis is unreachable")
        write(commit, states)

    monkeypatch.setattr(checkpoints, "PART_BYTES", (1, 1))
    monkeypatch.setattr(checkpoints, "CHECKPOINT_S", (0, 0))
    monkeypatch.setattr(Commit, "states", crashing)
    for name in names:  # in two frames, since a replay would take a single one for a resend
        send(store, name, run, slice(70))
        send(store, name, run, slice(70, 140))
    with Worker(store):
        wait_for(lambda: "c" in parts, "the next session's checkpoint")
        for name in names:
            send(store, name, run, slice(140, None))
            asset = scored(store, name, 400)
            assert (asset.verdict, asset.skipped) == (plant_model.score(run)[-1], 0)
            assert len(history(store, asset=name, action="raised")) == 1
            assert store.trends.of(name).series.readings.sum() == 400
