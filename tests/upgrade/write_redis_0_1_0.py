"""Writes redis_0_1_0.json.gz: all that version 0.1.0 keeps in Redis, as a killed worker leaves it.

The file stands for what users have, so it is never written again by later code. This script is its record:

    git worktree add ../0.1.0 11d4327 && cd ../0.1.0 && make test ARGS=--version
    PYTHONPATH=. .venv/bin/python ../somwatch/tests/upgrade/write_redis_0_1_0.py

Keys are saved by value, since Redis and Valkey cannot read each other's dumps. Bytes are Latin-1 text.
"""

import gzip
import json
import tempfile
from dataclasses import replace
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import redis

import somwatch
from somwatch.alarms import Action, actions
from somwatch_service import demo_plant
from somwatch_service.store import DEFAULT_STREAM, Store
from somwatch_service.worker import Webhook, Worker, WorkerOptions, session
from tests.api.plant import client_for
from tests.servers import redis_server, wait_for
from tests.store.plant import history, readings, scored, send, status
from tests.store.test_webhooks import SECRET, Pager

SENSORS = demo_plant.SENSORS[:7]
FAULTS = {
    "open": "cavitation",
    "acknowledged": "cavitation",
    "shelved": "cavitation",
    "repaired": "cavitation",
    "dead sensor": None,
    "tags": None,
}
SAVED, COMMITTED, ROWS = 100, 110, 150  # readings of each asset: at the checkpoint, at the kill, in all
EARLY_TAGS = 3  # of the next vector
SHELF_S = 1000 * 365 * 86_400  # a shelf ends by the clock, and this one must outlast the tests


def run(fault, rows, onset, seed):
    whole = demo_plant.simulate(fault, rows=rows, onset=onset, ramp=0, seed=seed).recording
    return replace(whole, sensors=SENSORS, values=whole.values[:, : len(SENSORS)].round(3))


def plant():
    runs = {asset: run(fault, ROWS, 40, seed) for seed, (asset, fault) in enumerate(FAULTS.items())}
    runs["repaired"].values[46:] = run(None, ROWS, 40, list(FAULTS).index("repaired")).values[46:]
    runs["dead sensor"].values[40:, 4] = float("nan")
    return runs


def tags(recording, row):
    fields = "asset", "tags", "time", recording.times[row].item()
    values = recording.values[row].tolist()
    return [(*fields, "tag", tag, "value", value) for tag, value in zip(SENSORS, values, strict=True)]


def feed(store, runs, start, stop):
    for asset, recording in runs.items():
        if asset == "tags":
            entries = [entry for row in range(start, stop + 1) for entry in tags(recording, row)]
            sent = EARLY_TAGS if start else 0
            store.add_entries(DEFAULT_STREAM, entries[sent : EARLY_TAGS - len(SENSORS)])
        elif asset == "open":
            store.append(readings(asset, recording, slice(start, stop)))
        else:
            send(store, asset, recording, slice(start, stop))
    for asset in runs:
        scored(store, asset, stop)
    wait_for(lambda: status(store).lag == 0)


def dump(client, key):
    match kind := client.type(key).decode():
        case "hash":
            value = list(client.hgetall(key).items())
        case "zset":
            value = client.zrange(key, 0, -1, withscores=True)
        case "set":
            value = sorted(client.smembers(key))
        case "list":
            value = client.lrange(key, 0, -1)
        case "stream":
            info = client.xinfo_stream(key)
            value = {
                "entries": [(id_, list(fields.items())) for id_, fields in client.xrange(key)],
                "last": info["last-generated-id"],
                "added": info["entries-added"],
                "groups": [(group["name"], group["last-delivered-id"]) for group in client.xinfo_groups(key)],
            }
    return {"key": key, "type": kind, "value": value}


def replies(store):
    """What the REST API said of it."""
    api = client_for(store)
    paths = ["/v1/alarms?all=true", "/v1/history", "/v1/dead-letters", "/v1/models"]
    paths += [f"/v1/assets/{asset}?sensor=*" for asset in FAULTS]
    paths += [f"/v1/alarms/{alarm['id']}/evidence?sensor=*" for alarm in api.get(paths[0]).json()["alarms"]]
    found = {path: api.get(path).raise_for_status().json() for path in paths}
    for reply in found.values():
        reply.pop("now", None)
    return found


def write(url, pager):
    store, runs = Store.connect(url), plant()
    taught = [run(None, 1000, 0, 10), *(run("cavitation", 100, 30, seed) for seed in (12, 13))]
    model = somwatch.train(taught, settings=somwatch.Settings(map={"shape": (5, 5)}))
    store.models.seed("default", model.to_bytes())
    webhook = Webhook(f"http://127.0.0.1:{pager.server_port}/hook", SECRET)
    options = WorkerOptions(webhooks=(webhook,), trail_rows=80)
    with Worker(store, options):
        store.add_entries(DEFAULT_STREAM, [("data", "{not json")])
        feed(store, runs, 0, SAVED)
        wait_for(lambda: status(store).webhooks[0].delivered == len(history(store)))
        pager.answer = lambda _: 503
        ids = {alarm.asset: alarm.id for alarm in store.alarms.open()}
        store.alarms.act(ids["acknowledged"], Action.ACK, "Ana", "On my way")
        store.alarms.act(ids["repaired"], Action.ACK, "Ana")
        actions.MAX_SHELF_S = SHELF_S
        store.alarms.act(ids["shelved"], Action.SHELVE, "Bo", "Strainer is on order", SHELF_S)
        wait_for(lambda: status(store).webhooks[0].failures)

    session.CHECKPOINT_S = 1e9, 1e9
    with Worker(store, options), redis.Redis.from_url(url) as client:
        wait_for(lambda: store.health().ready)
        feed(store, runs, SAVED, COMMITTED)
        wait_for(lambda: all(store.trail(a).times[-1] == r.times[COMMITTED - 1] for a, r in runs.items()))
        passing = (b":lease", b":workers")  # these expire once the worker is dead
        return {
            "replies": replies(store),
            "keys": [dump(client, key) for key in sorted(client.keys()) if not key.endswith(passing)],
            "webhook": {"url": webhook.url, "name": webhook.name, "delivered": len(pager.received)},
            "readings": {asset: readings(asset, recording) for asset, recording in runs.items()},
            "committed": COMMITTED,
            "early_tags": EARLY_TAGS,
        }


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(Path(folder)) as (url, _),
        ThreadingHTTPServer(("127.0.0.1", 0), Pager) as pager,
    ):
        pager.received, pager.answer = [], lambda _: 200
        Thread(target=pager.serve_forever, daemon=True).start()
        content = json.dumps(write(url, pager), default=lambda raw: raw.decode("latin-1"))
    Path(__file__).with_name("redis_0_1_0.json.gz").write_bytes(gzip.compress(content.encode(), mtime=0))
