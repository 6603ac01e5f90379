"""What happens when workers, streams and Redis itself fail. All on real servers."""

import subprocess
import sys
from pathlib import Path

import pytest
import redis

from somwatch.alarms import Action, AlarmState
from somwatch.errors import InputError
from somwatch_service.publisher import Publisher
from somwatch_service.store import DEFAULT_STREAM, Full, NotFound, Store, Unavailable
from somwatch_service.store.errors import LeaseLost
from somwatch_service.store.keys import Keys
from somwatch_service.store.lease import Lease
from somwatch_service.store.records import Cursor
from somwatch_service.worker import Worker, WorkerOptions
from tests.api.plant import client_for
from tests.servers import redis_server, require, wait_for
from tests.store.plant import history, offline_story, readings, run_of, scored, send, status, story

QUICK = WorkerOptions(lease_s=1)


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as client:
        yield client


def test_kills_and_freezes_change_no_alarm_and_no_count(plant_model_path):
    require("redis-server", "valkey-server")
    command = [sys.executable, "-m", "benchmarks.chaos", "--quick", "--model", plant_model_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_worker_that_lost_its_lease_can_write_nothing(store, client):
    frozen, other = (store.lease(DEFAULT_STREAM, name, 30) for name in ("frozen", "other"))
    assert (frozen.acquire(), other.acquire()) == (True, False)
    client.delete(Keys(DEFAULT_STREAM).lease)
    assert other.acquire()
    commit = frozen.begin()
    commit.dead_letters([([b"1-1", []], "stale")])
    with pytest.raises(LeaseLost):
        frozen.finish(commit)
    frozen.release()
    assert (store.dead_letters.newest(), other.holder()) == ([], "other")


@pytest.mark.parametrize("written", [False, True], ids=["request lost", "reply lost"])
def test_a_commit_that_fails_either_way_doubles_nothing_and_keeps_an_acknowledgement(
    store, plant_model, monkeypatch, written
):
    finish, failures = Lease.finish, []

    def failing(lease, commit):
        failures.append(len(failures) % 3 == 2)
        result = finish(lease, commit) if written or not failures[-1] else None
        if failures[-1]:
            raise Unavailable("the connection broke")
        return result

    monkeypatch.setattr(Lease, "finish", failing)
    run = run_of("cavitation")
    with Worker(store):
        for start in range(0, 400, 80):
            send(store, "pump", run, slice(start, start + 80))
            asset = scored(store, "pump", start + 80)
            if start == 160:
                acknowledged = store.alarms.act(store.alarms.open()[0].id, Action.ACK, "ann")
    assert sum(failures) >= 2
    assert asset.verdict == plant_model.score(run)[-1]
    assert store.alarms.open() == [acknowledged]
    assert story(history(store, by="somwatch")) == offline_story(plant_model, "pump", run)
    assert status(store).counts.readings == 400


def test_a_frame_that_is_sent_again_after_a_lost_reply_counts_once(store, worker, monkeypatch):
    run, add, replies = run_of(None), store.add_entries, iter([True, False, True, True])

    def unsure(stream, entries):
        add(stream, entries)
        if not next(replies):
            raise Unavailable("the connection broke")

    monkeypatch.setattr(store, "add_entries", unsure)
    publisher = Publisher(store)
    for rows in (slice(100), slice(100, 200), slice(200, 300)):
        publisher.send("pump", run.sensors, run.values[rows], run.times[rows])
    wait_for(lambda: status(store).counts.entries == 4)
    assert (status(store).counts.readings, status(store).counts.skipped) == (300, 0)


def test_an_operator_who_acts_in_the_middle_of_a_commit_is_not_overwritten(store, worker, monkeypatch):
    run = run_of("cavitation")
    send(store, "pump", run, slice(200))
    scored(store, "pump", 200)
    (alarm,) = store.alarms.open()
    read_boards, acted = Lease.remembered_boards, []

    def interrupted(lease, assets):
        boards = read_boards(lease, assets)
        if assets and not acted:
            acted.append(store.alarms.act(alarm.id, Action.ACK, "ann"))
        return boards

    monkeypatch.setattr(Lease, "remembered_boards", interrupted)
    send(store, "pump", run_of(None), slice(200, None))
    scored(store, "pump", 400)
    assert store.alarms.get(alarm.id).state is AlarmState.NORMAL
    assert history(store, alarm=alarm.id, action="returned")[0].previous is AlarmState.ACKNOWLEDGED


def test_workers_share_streams_and_take_over(connect, redis_url):
    store = connect(redis_url, ["a", "b", "c", "d"])

    def holders():
        return sorted(str(stream.worker) for stream in store.health().streams)

    with Worker(store, QUICK) as first:
        wait_for(lambda: holders() == [first.id] * 4)
        with Worker(store, QUICK) as second:
            wait_for(lambda: holders() == sorted([first.id, second.id] * 2))
        wait_for(lambda: holders() == [first.id] * 4)
    assert Store.connect(redis_url).streams() == ("a", "b", "c", "d")
    assert store.health().problems[0] == "No worker is reading the stream a."


def test_entries_that_others_trim_are_counted_and_their_stream_is_trimmed_only_if_asked(
    connect, redis_url, client
):
    store, sent = connect(redis_url, ["plant:{line1}:in"]), readings("pump", run_of(None))
    store.append(sent[:20])
    client.xtrim("plant:{line1}:in", 10, approximate=False)  # before the first read, so not a loss
    with Worker(store):
        scored(store, "pump", 10)
    store.append(sent[20:100])
    assert (status(store).length, status(store).lag) == (90, 80)
    client.xtrim("plant:{line1}:in", 50, approximate=False)
    client.xdel("plant:{line1}:in", client.xrange("plant:{line1}:in")[25][0])
    with Worker(store, WorkerOptions(trim=True)):
        scored(store, "pump", 59)
    assert (status(store).counts.lost, status(store).lag, status(store).length) == (31, 0, 0)
    assert "removed unread, in all: 31" in store.health().warnings[0]


def test_a_stream_that_is_deleted_and_made_again_is_read_from_its_start(store, worker, client, plant_model):
    run = run_of("cavitation")
    send(store, "pump", run, slice(200))
    scored(store, "pump", 200)
    with client.pipeline() as pipe:
        pipe.delete(DEFAULT_STREAM)
        for number, reading in enumerate(readings("pump", run, slice(200, None)), 1):
            pipe.xadd(DEFAULT_STREAM, reading, id=f"{number}-0")  # below the old offset
        pipe.execute()
    assert scored(store, "pump", 400).verdict == plant_model.score(run)[-1]
    assert (status(store).counts.resets, status(store).counts.lost) == (1, 0)


def test_a_checkpoint_does_not_trim_a_stream_that_has_just_been_replaced(store, client):
    lease = store.lease(DEFAULT_STREAM, "worker", 30)
    lease.acquire()
    client.xadd(DEFAULT_STREAM, {"data": "{}"}, id="1-0")
    commit = lease.begin()
    commit.checkpoint(Cursor("9-0", 9))
    assert lease.finish(commit)
    assert client.xlen(DEFAULT_STREAM) == 1


def test_when_redis_restarts_empty_the_worker_carries_on_and_says_so(
    tmp_path, free_port, connect, plant_model
):
    run = run_of("cavitation")
    with redis_server(tmp_path, port=free_port) as (url, server):
        store = connect(url)
        with Worker(store):
            send(store, "pump", run, slice(200))
            scored(store, "pump", 200)
            server.kill()
            server.wait()
            assert "Redis is unreachable" in store.health().problems[0]
            with redis_server(tmp_path, port=free_port):
                send(store, "pump", run, slice(200, None))
                assert scored(store, "pump", 400).verdict == plant_model.score(run)[-1]
                wait_for(lambda: store.health().ready)
                assert [(alarm.fault, alarm.active) for alarm in store.alarms.open()] == [
                    ("cavitation", True)
                ]
                assert (status(store).counts.readings, status(store).counts.resets) == (400, 1)
                assert "lost data" in store.health().warnings[0]
                _, restored = wait_for(Store.connect(url).models.load, ignore=(NotFound,))
                assert restored.digest == plant_model.digest


def test_a_full_redis_pushes_back_and_recovers(store, client):
    run = run_of("cavitation")
    with Worker(store):
        send(store, "alarmed", run)
        scored(store, "alarmed", 400)
    client.config_set("maxmemory", client.info("memory")["used_memory"] + 3_000_000)
    impatient, accepted = Publisher(store, patience_s=0), 0
    with pytest.raises(Full):  # noqa: PT012
        while True:
            impatient.send("pump", run.sensors, run.values, run.times + accepted * 60)
            accepted += 400
    client.config_set("maxmemory", client.info("memory")["used_memory"] - 500_000)
    with pytest.raises(Full):
        store.append(readings("refused", run))
    assert "Redis is full, and is refusing new readings." in store.health().problems
    assert store.alarms.act(store.alarms.open()[0].id, Action.ACK, "ann").state is AlarmState.ACKNOWLEDGED
    with Worker(store):
        Publisher(store).send("pump", run.sensors, run.values, run.times + accepted * 60)
        scored(store, "pump", accepted + 400)
    # The evidence of so many alarms is itself more than fits, so the closed ones' has given way.
    assert all(len(store.alarms.evidence(alarm.id).trail.times) for alarm in store.alarms.open())
    assert (status(store).counts.lost, len(store.assets())) == (0, 2)


def test_a_lag_and_a_key_of_the_wrong_type_show_in_health(connect, redis_url, client):
    store = connect(redis_url, ["old", "wrong"])
    client.xadd("old", {"data": "{}"}, id="1000-0")
    client.set("wrong", "text")
    assert store.lease("old", "stuck", 60).acquire()
    behind, wrong = store.health().problems
    assert behind.startswith("The stream old is 1 entries and ")
    assert "wrong is a string, not a stream" in wrong


def test_a_server_that_would_lose_alarms_is_refused(store, client):
    assert [warning.split(",")[0] for warning in store.check()] == [
        "Redis has no maxmemory",
        "Redis has appendonly off",
    ]
    client.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    with pytest.raises(InputError, match="noeviction"):
        store.check()
    client.hset(Keys(DEFAULT_STREAM).head, "format", 99)
    with pytest.raises(InputError, match="format 99"):
        store.lease(DEFAULT_STREAM, "worker", 5).acquire()


def test_no_error_shows_the_password(free_port, client, redis_url):
    for url in (f"redis://:hunter2@127.0.0.1:{free_port}", redis_url.replace("//", "//:hunter2@")):
        health = Store.connect(url).health()
        assert not health.redis_up
        assert "hunter2" not in repr(health)
    for url in ("redis://user:hunter2", "hunter2", "redis+sentinel://:hunter2@127.0.0.1"):
        with pytest.raises(InputError, match="must look like") as refusal:
            Store.connect(url)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("command", "stream", "trim"),
    [("XGROUP", DEFAULT_STREAM, False), ("XTRIM", DEFAULT_STREAM, False), ("XTRIM", "plant", True)],
)
def test_a_command_that_the_acl_denies_is_named(connect, redis_url, client, caplog, command, stream, trim):
    store = connect(redis_url, [stream])
    api = client_for(connect(redis_url))  # which does not know the worker's options
    client.execute_command("ACL", "SETUSER", "default", f"-{command}")
    send(store, "pump", run_of(None))
    with Worker(store, WorkerOptions(trim=trim)):
        wait_for(lambda: f"does not let this user run {command}" in caplog.text)
        assert command in api.get("/readyz").json()["problems"][0]
        client.execute_command("ACL", "SETUSER", "default", f"+{command}")
        scored(store, "pump", 400)
        wait_for(lambda: api.get("/readyz").is_success)
    assert (status(store).counts.resets, status(store).length) == (0, 0)


def test_a_stream_that_is_not_trimmed_needs_no_right_to_trim(connect, redis_url, client):
    store = connect(redis_url, ["plant"])
    client.execute_command("ACL", "SETUSER", "default", "-XTRIM")
    send(store, "pump", run_of(None))
    with Worker(store):
        scored(store, "pump", 400)
        assert store.health().ready
