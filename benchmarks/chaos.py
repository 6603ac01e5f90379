"""Kill and freeze workers and Redis while readings flow, then compare with an undisturbed run.

Every alarm event, count, latest verdict and row of evidence must be equal. Redis syncs each write. The
faults and the data come from the seed; where exactly each fault strikes is up to the scheduler.
"""

import argparse
import json
import logging
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
import redis

import somwatch
from somwatch.alarms import Action
from somwatch_service import demo_plant
from somwatch_service.ingest.frames import packed_entry
from somwatch_service.store import AlarmFilter, Retention, Store, Unavailable
from somwatch_service.worker import Worker, WorkerOptions
from somwatch_service.worker.fleet import ActiveModels
from tests.servers import free_port, redis_server, wait_for

STREAMS = ("somwatch:north", "somwatch:south")
FORMS = ("fields", "json", "packed", "tags")  # an asset for each
FAULTS = ("kill a worker", "kill Redis", "freeze a worker past its lease", "kill everything")
LEASE_S = 0.6
ROWS_PER_FAULT = 120  # for each asset
EPISODE_ROWS = 240

Entry = tuple[str, dict[Any, Any]]


def entries(rows: int, seed: int) -> Iterator[Entry]:
    """Assets that go through one fault after another, with some repeats and some rubbish."""
    chance = random.Random(seed)
    for first in range(0, rows, EPISODE_ROWS):
        runs = [
            demo_plant.simulate(
                chance.choice(list(demo_plant.FAULTS)),
                rows=EPISODE_ROWS,
                onset=chance.randrange(60, 120),
                ramp=chance.choice([0, 100]),
                seed=chance.randrange(10**6),
            ).recording
            for _ in FORMS
        ]
        for row in range(EPISODE_ROWS):
            at = 1.7e9 + demo_plant.PERIOD_S * (first + row)
            for number, (form, run) in enumerate(zip(FORMS, runs, strict=True)):
                for fields in in_form(form, at, run.sensors, run.values[row]) * (
                    1 + (chance.random() < 0.01)
                ):
                    yield STREAMS[number % 2], fields
            if chance.random() < 0.02:
                yield chance.choice(STREAMS), {"data": "{rubbish"}


def in_form(form: str, at: float, sensors: tuple[str, ...], row: Any) -> list[dict[Any, Any]]:
    header, values = {"asset": form, "time": at}, list(zip(sensors, row.tolist(), strict=True))
    if form == "packed":
        flat = packed_entry(form, sensors, np.array([at]), row[None])
        return [dict(zip(flat[::2], flat[1::2], strict=True))]
    if form == "tags":
        return [header | dict(values[part::3]) | {"partial": 1} for part in range(3)]
    return [header | dict(values) if form == "fields" else {"data": json.dumps(header | dict(values))}]


def work(url: str) -> None:
    logging.getLogger("somwatch.worker").addFilter(
        lambda record: bool(record.exc_info)
    )  # only the unexpected
    store, parent = Store.connect(url, STREAMS, Retention(evidence=10**6)), os.getppid()
    Worker(store, WorkerOptions(lease_s=LEASE_S, no_data_after_s=1e6)).start()
    while os.getppid() == parent:
        time.sleep(0.5)


class Plant:
    """A durable Redis and two workers, each of which can be killed and started again."""

    def __init__(self, stack: ExitStack, model: bytes) -> None:
        self._folder, self._port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        self._redis = stack.enter_context(ExitStack())
        self.url = self._start_redis()
        self.store = Store.connect(self.url, STREAMS)
        self.store.models.seed("default", model)
        routing = self.store.models.catalog().routing()
        assert routing
        ActiveModels.load(self.store, routing).warm_up()  # before forking, so that new workers start at once
        self._workers: list[BaseProcess] = []
        stack.callback(lambda: self._kill(*self._workers))
        self._start_workers()
        self._client, self.sent = redis.Redis.from_url(self.url), 0

    def send(self, batch: list[Entry], seconds: float = 0) -> None:
        for start in range(0, len(batch), 20):
            with self._client.pipeline(transaction=False) as pipe:
                for stream, fields in batch[start : start + 20]:
                    self.sent += 1
                    pipe.xadd(stream, fields, id=f"{self.sent}-0")
                pipe.execute()
            time.sleep(seconds * 20 / len(batch))

    def holder(self, stream: int) -> BaseProcess:
        def find() -> BaseProcess | None:
            name = self.store.health().streams[stream].worker or ""
            return next((worker for worker in self._workers if f"-{worker.pid}-" in name), None)

        worker: BaseProcess = wait_for(find, "a live worker", ignore=(IndexError,))
        return worker

    def strike(self, fault: str, stream: int, meanwhile: list[Entry]) -> None:
        victim = self.holder(stream)
        if fault == "freeze a worker past its lease":
            assert victim.pid
            os.kill(victim.pid, signal.SIGSTOP)
            self.send(meanwhile, 0.1)
            wait_for(lambda: self.holder(stream) is not victim, "a takeover")
            os.kill(victim.pid, signal.SIGCONT)
            return
        self._kill(*{"kill a worker": [victim], "kill everything": self._workers}.get(fault, []))
        if fault != "kill a worker":
            self._server.kill()
            self._redis.close()
            self._start_redis()
        self._start_workers()
        self.send(meanwhile)

    def acknowledge(self) -> None:
        """Once everything sent has been worked, so that both runs acknowledge the same alarms."""
        self._settle()
        for alarm in self.store.alarms.open():
            self.store.alarms.act(alarm.id, Action.ACK, "operator")

    def _settle(self) -> None:
        store = self.store

        def finished() -> bool:
            counts = [stream.counts for stream in store.health().streams]
            shown = sum(asset.readings + asset.skipped for asset in store.assets())
            return sum(c.entries for c in counts) >= self.sent and shown >= sum(
                c.readings + c.skipped for c in counts
            )

        wait_for(finished, "the last entry", ignore=(Unavailable,))

    def outcome(self) -> dict[str, Any]:
        self._settle()
        store = self.store
        alarms = every(lambda cursor: store.alarms.page(AlarmFilter(all=True), cursor, 1000))
        events = every(lambda cursor: store.events.page(cursor, 1000))
        trails = {alarm.id: store.alarms.evidence(alarm.id).trail for alarm in alarms}
        by_the_clock = {"created_at": None, "updated_at": None, "announced_at": None}
        return {
            "alarms": {alarm.id: asdict(alarm) | by_the_clock for alarm in alarms},
            "events": sorted((event.id, event.action, event.alarm.state, event.announce) for event in events),
            "counts": [stream.counts for stream in store.health().streams],
            "assets": [
                (asset.asset, asset.readings, asset.skipped, asset.verdict) for asset in store.assets()
            ],
            "dead letters": sorted(
                (letter.entry, letter.reason) for letter in store.dead_letters.newest(1000)
            ),
            "trends": {asset.asset: self._trend(asset.asset) for asset in store.assets()},
            "evidence": {id_: (trail.values.tobytes(), trail.bmu.tolist()) for id_, trail in trails.items()},
        }

    def _trend(self, asset: str) -> list[bytes]:
        """By the hour, which is as wide as a new bucket gets. Means are rounded as their parts fall."""
        hours = self.store.trends.of(asset, sensors=["*"], points=25).series
        assert hours.readings.sum(), f"{asset} has no trend"
        bands = hours.score, hours.drift, *hours.sensors.values()
        extremes = (each for band in bands for each in (band.min, band.max))
        return [
            np.nan_to_num(each).astype(np.float32).tobytes()
            for each in (hours.readings, hours.state, *extremes)
        ]

    def _start_redis(self) -> str:
        durable = "--appendonly", "yes", "--appendfsync", "always"
        url, self._server = self._redis.enter_context(redis_server(self._folder, *durable, port=self._port))
        with redis.Redis.from_url(url) as client:
            wait_for(client.ping, "Redis to load", ignore=(redis.ConnectionError,))
        return str(url)

    def _start_workers(self) -> None:
        while len(self._workers) < 2:
            self._workers.append(get_context("fork").Process(target=work, args=(self.url,)))
            self._workers[-1].start()

    def _kill(self, *workers: BaseProcess) -> None:
        for worker in workers:
            worker.kill()
            worker.join()
            self._workers.remove(worker)


def every(page: Any) -> list[Any]:
    found = page(None)
    items = found.items
    while found.next:
        found = page(found.next)
        items += found.items
    return list(items)


def run(
    model: bytes, data: list[Entry], faults: Sequence[str | None], chance: random.Random
) -> dict[str, Any]:
    with ExitStack() as stack:
        plant, share = Plant(stack, model), len(data) // len(faults)
        for number, fault in enumerate(faults):
            batch, cut = data[plant.sent : plant.sent + share], share * 3 // 4
            stream = chance.randrange(len(STREAMS))
            plant.holder(stream)
            plant.send(batch[:cut], seconds=chance.choice([0.02, 0.3, 0.6, 1.2]) if fault else 0)
            if number % 4 == 1:
                plant.acknowledge()
            if fault:
                plant.strike(fault, stream, batch[cut:])
            else:
                plant.send(batch[cut:])
        plant.send(data[plant.sent :])
        return plant.outcome()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--quick", action="store_const", dest="faults", const=8, help="8 faults")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", type=Path, help="a model of the demo plant, to save training one")
    arguments = parser.parse_args()
    model = (
        arguments.model.read_bytes() if arguments.model else somwatch.train(demo_plant.history()).to_bytes()
    )
    chance, data = (
        random.Random(arguments.seed),
        list(entries(ROWS_PER_FAULT * arguments.faults, arguments.seed)),
    )
    faults = [FAULTS[number % len(FAULTS)] for number in range(arguments.faults)]
    chance.shuffle(faults)

    expected = run(model, data, [None] * len(faults), chance)
    found = run(model, data, faults, chance)

    print(f"Seed {arguments.seed}, {len(data):,} entries.", end=" ")
    print(", ".join(f"{fault}: {count}" for fault, count in sorted(Counter(faults).items())) + ".\n")
    print("| Compared | Undisturbed | With faults | Equal |\n|---|---|---|---|")
    for name, wanted in expected.items():
        equal = "yes" if found[name] == wanted else "NO"
        print(f"| {name} | {len(wanted):,} | {len(found[name]):,} | {equal} |")
    if found != expected or not expected["alarms"]:
        sys.exit("The runs differ, or raised no alarm.")


if __name__ == "__main__":
    main()
