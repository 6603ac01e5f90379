"""What version 0.1.0 left in Redis opens whole, and is carried on from."""

import gzip
import json
from itertools import chain
from pathlib import Path

import pytest
import redis

from somwatch_service.delivery.couriers import delivering
from somwatch_service.store import DEFAULT_STREAM, Store
from somwatch_service.worker import Worker
from somwatch_service.worker_options import Webhook, WorkerOptions
from tests.api.plant import client_for
from tests.pager import SECRET, running_pager
from tests.servers import wait_for
from tests.store.plant import history, scored, status

OLD = json.loads(gzip.decompress(Path(__file__).with_name("redis_0_1_0.json.gz").read_bytes()))
ALARMS = OLD["replies"]["/v1/alarms?all=true"]["alarms"]
EVENTS = OLD["replies"]["/v1/history"]["events"][::-1]


def commands(key, type, value):
    if type == "stream":
        yield "XGROUP", "CREATE", key, "to make it", 0, "MKSTREAM"
        yield "XGROUP", "DESTROY", key, "to make it"
        yield from (("XADD", key, id_, *chain(*fields)) for id_, fields in value["entries"])
        yield "XSETID", key, value["last"], "ENTRIESADDED", value["added"]
        yield from (("XGROUP", "CREATE", key, *group) for group in value["groups"])
    elif type == "hash":
        yield "HSET", key, *chain(*value)
    elif type == "zset":
        yield "ZADD", key, *chain(*map(reversed, value))
    else:
        yield {"set": "SADD", "list": "RPUSH"}[type], key, *value


@pytest.fixture
def store(redis_url):
    with redis.Redis.from_url(redis_url, encoding="latin-1") as client:
        for command in chain.from_iterable(commands(**key) for key in OLD["keys"]):
            client.execute_command(*command)
    store = Store.connect(redis_url)
    yield store
    store.close()


def known_to(old, new):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: known_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_to, old, new))
    return new


def test_the_api_says_what_it_said_then(store):
    assert {alarm["asset"]: (alarm["kind"], alarm["state"]) for alarm in ALARMS} == {
        "open": ("fault", "unacknowledged"),
        "acknowledged": ("fault", "acknowledged"),
        "shelved": ("fault", "shelved"),
        "repaired": ("fault", "normal"),
        "dead sensor": ("sensor", "unacknowledged"),
    }
    client = client_for(store)
    for path, old in OLD["replies"].items():
        assert known_to(old, client.get(path).json()) == old, path


def test_a_worker_goes_on_scoring_and_announces_nothing_new(store):
    done, early = OLD["committed"], OLD["early_tags"]
    for asset, rows in OLD["readings"].items():
        if asset == "tags":  # only the rest of the vector that was being assembled
            unsent = list(rows[done].items())
            store.append([{**dict(unsent[:2] + unsent[2 + early :]), "partial": True}, *rows[done + 1 :]])
        else:
            store.append(rows[done - 20 :])  # a retry reaches back past the checkpoint
    with Worker(store):
        assets = {asset: scored(store, asset, len(rows)) for asset, rows in OLD["readings"].items()}

    assert {name: (asset.verdict["alarms"], asset.skipped) for name, asset in assets.items()} == {
        **dict.fromkeys(["open", "acknowledged", "shelved"], (["fault"], 20)),
        "repaired": ([], 20),
        "dead sensor": (["sensor"], 20),
        "tags": ([], 0),
    }
    assert [event.id for event in history(store)] == [event["id"] for event in EVENTS]
    counts = status(store).counts
    assert (counts.lost, counts.resets, counts.dead_letters) == (0, 0, 1)
    trail = store.trail("tags")
    rows = OLD["readings"]["tags"][-len(trail.times) :]
    assert trail.values.tolist() == [[row[sensor] for sensor in trail.sensors] for row in rows]
    for alarm in ALARMS:
        assert store.alarms.get(alarm["id"]).state == alarm["state"]
        then = OLD["replies"][f"/v1/alarms/{alarm['id']}/evidence?sensor=*"]["trend"]["t"]
        sent = [row["time"] for row in OLD["readings"][alarm["asset"]]]
        now = store.alarms.evidence(alarm["id"]).trail.times.tolist()
        assert now == sent[sent.index(then[0]) :][: len(now)]
        assert len(now) > len(then) if alarm["active"] else now == then


def test_a_webhook_gets_what_was_waiting_and_nothing_again(store, monkeypatch):
    old = OLD["webhook"]
    assert Webhook(old["url"], b"").name == old["name"]
    waiting = [event["id"] for event in EVENTS[old["delivered"] :]]
    assert status(store).webhooks[0].backlog == len(waiting) == 3
    monkeypatch.setattr(Webhook, "name", old["name"])  # the receiver has another port now
    store.add_entries(DEFAULT_STREAM, [("data", json.dumps(rows[-1])) for rows in OLD["readings"].values()])
    with running_pager() as pager, Worker(store, WorkerOptions(webhooks=pager.url, webhook_secret=SECRET)):
        wait_for(lambda: status(store).webhooks[0].delivered == len(EVENTS))
    assert [headers["webhook-id"] for headers, _ in pager.received] == waiting


def test_a_corrected_url_gets_what_was_waiting_and_a_new_channel_gets_nothing_old(store):
    with running_pager() as pager:
        options = WorkerOptions(webhooks=pager.url, webhook_secret=SECRET, notify=pager.channel)
        with delivering(store, store.lease(DEFAULT_STREAM, "worker", 5), options):
            wait_for(lambda: status(store).webhooks[0].delivered == len(EVENTS))
    waiting = [event["id"] for event in EVENTS[OLD["webhook"]["delivered"] :]]
    assert [headers["webhook-id"] for headers, _ in pager.received] == waiting
    assert [(to.kind, to.backlog) for to in status(store).webhooks] == [("webhook", 0), ("notify", 0)]
