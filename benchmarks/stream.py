"""From stream to stored alarms, beside plain redis-py loops, on a Redis that syncs every write.

Each rate is the time to work off a stream that was filled beforehand, the best of a few rounds. The plant
is synthetic, with 52 sensors; some of its assets have faults. somwatch runs with its default options.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import numpy as np
import redis
from numpy.typing import NDArray

from benchmarks.rest import SENSORS, model_file, plant
from somwatch import Model
from somwatch_service.ingest.frames import packed_entry
from somwatch_service.publisher import Publisher
from somwatch_service.store import Store
from somwatch_service.worker import Worker
from tests.servers import redis_server, wait_for

NAMES = plant(SENSORS, 1).sensors
STREAM, SECOND_STREAM = "somwatch:readings", "somwatch:second"
FRAME_ROWS = 500
PATIENCE_S = 600
Readings = tuple[list[str], NDArray[np.float64], NDArray[np.float64]]  # assets, times, values


@cache
def history(rows: int, seed: int, curved: bool = False) -> NDArray[np.float64]:
    return plant(SENSORS, rows, seed=seed, curved=curved).values


def readings(rows: int, assets: int, faults: int = 20, curved: bool = False) -> Readings:
    """Assets in turn, with `faults` episodes of 30 readings spread among them."""
    each = rows // assets
    values = history(each * assets, 1, curved).reshape(assets, each, SENSORS).copy()
    for fault in range(faults):
        start = (fault + 1) * (each - 30) // (faults + 1)
        values[fault * 37 % assets, start : start + 30, fault % 6 : fault % 6 + 3] += 3
    times = np.repeat(1.8e9 + 60.0 * np.arange(each), assets)
    return (
        [f"asset-{k}" for k in range(assets)] * each,
        times,
        values.swapaxes(0, 1).reshape(-1, SENSORS).round(4),
    )


def entries(form: str, data: Readings) -> Iterator[Sequence[Any]]:
    assets, times, values = data
    if form == "packed":
        for rows in (slice(start, start + FRAME_ROWS) for start in range(0, len(times), FRAME_ROWS)):
            names = assets[rows]
            yield packed_entry(names if len(set(names)) > 1 else names[0], NAMES, times[rows], values[rows])
        return
    for asset, at, row in zip(assets, times.tolist(), values.tolist(), strict=True):
        named = dict(zip(NAMES, row, strict=True))
        tail = (
            ("data", json.dumps(named))
            if form == "json"
            else (part for pair in named.items() for part in pair)
        )
        yield "asset", asset, "time", at, *tail


class Bench:
    def __init__(self, url: str, rounds: int) -> None:
        self.url, self.rounds, self.model = url, rounds, model_file(SENSORS)
        self.client: Any = redis.Redis.from_url(url, protocol=2, socket_timeout=60)

    def fill(self, form: str, data: Readings) -> None:
        """Keep a master copy, from which each round's streams are made."""
        self.client.flushall()
        pipe = self.client.pipeline(transaction=False)
        for fields in entries(form, data):
            pipe.execute_command("XADD", "master", "*", *fields)
            if len(pipe) >= (50 if form == "packed" else 5000):
                pipe.execute()
        pipe.execute()
        self.rows, self.entries = len(data[0]), self.client.xlen("master")

    @contextmanager
    def workers(self, streams: Sequence[Sequence[str]]) -> Iterator[tuple[Store, list[int]]]:
        """A process for each group of streams, started and waiting, with nothing in Redis but the model."""
        for key in self.client.scan_iter("somwatch:*", 1000):
            self.client.delete(key)
        store = Store.connect(self.url, [stream for group in streams for stream in group])
        store.models.seed("default", self.model)
        context = multiprocessing.get_context("spawn")
        stop = context.Event()
        processes = [context.Process(target=work, args=(self.url, group, stop)) for group in streams]
        for process in processes:
            process.start()
        try:
            wait_for(lambda: all(s.committed_at for s in store.health().streams), timeout=PATIENCE_S)
            yield store, [process.pid or 0 for process in processes]
        finally:
            stop.set()
            for process in processes:
                process.join()
            store.close()

    def rate(self, streams: Sequence[Sequence[str]] = ((STREAM,),)) -> float:
        """Readings a second, until the counts and alarms of the last one are committed."""
        best = 0.0
        for _ in range(self.rounds):
            with self.workers(streams) as (store, _):
                with self.client.pipeline() as pipe:
                    for stream in store.streams():
                        pipe.copy("master", stream, replace=True)
                        pipe.xgroup_create(stream, "somwatch", 0)
                    pipe.execute()
                started = store.now()
                while any(s.counts.entries < self.entries for s in store.health().streams):
                    time.sleep(0.04)
                seconds = (store.now() - started).total_seconds()
                counts = [stream.counts for stream in store.health().streams]
                assert all(c.readings == self.rows and c.alarms and not c.resets for c in counts), counts
                best = max(best, self.rows * len(counts) / seconds)
        return best

    def loop_rate(self, each: Callable[[dict[bytes, bytes]], object], limit: int) -> float:
        """A plain redis-py loop over the master copy."""
        best = 0.0
        for _ in range(self.rounds):
            last, count, started = "0-0", 0, time.perf_counter()
            while count < limit and (found := self.client.xread({"master": last}, count=1000)):
                for last, fields in found[0][1]:  # noqa: B007
                    each(fields)
                count += len(found[0][1])
            best = max(best, count / (time.perf_counter() - started))
        return best

    def latencies(self, rate: int, seconds: float) -> NDArray[np.float64]:
        """From just before the XADD of the reading that changes an alarm, until a follower has the event."""
        data = readings(int(rate * seconds), assets=int(10 * seconds), faults=int(10 * seconds))
        context = multiprocessing.get_context("spawn")
        sent = context.Array("d", len(data[0]), lock=False)
        row_of = {key: row for row, key in enumerate(zip(data[0], data[1].tolist(), strict=True))}
        seen = []
        with self.workers([[STREAM]]) as (store, _):
            producer = context.Process(target=produce, args=(self.url, data, rate, sent))
            _, cursor = store.events.follow(None, 0)
            producer.start()
            while True:
                events, cursor = store.events.follow(cursor, 1.0)
                seen += [(time.time(), event) for _, event in events]
                if not events and not producer.is_alive():
                    break
        causes = (
            (at, event.alarm.asset, event.alarm.returned_at or event.alarm.raised_at)
            for at, event in seen
            if event.action in ("raised", "returned")
        )
        return np.array([at - sent[row_of[asset, cause.timestamp()]] for at, asset, cause in causes])

    def memory(self, assets: int) -> tuple[float, float]:
        """Bytes for each asset after 200 readings: in the worker, and in Redis."""
        self.client.flushall()
        names, times, values = readings(200 * assets, assets, faults=0)
        with self.workers([[STREAM]]) as (store, (pid,)):
            before = resident(pid), self.client.info("memory")["used_memory"]
            Publisher(store).send(names, NAMES, values, times)
            wait_for(lambda: store.health().streams[0].length == 0, timeout=PATIENCE_S)
            trails = [f"somwatch:{{{STREAM}}}:trail:{name}" for name in names[:assets]]
            wait_for(lambda: time.sleep(1) or min(map(self.client.llen, trails)) >= 100, timeout=PATIENCE_S)
            after = resident(pid), self.client.info("memory")["used_memory"]
        return (after[0] - before[0]) / assets, (after[1] - before[1]) / assets


def work(url: str, streams: Sequence[str], stop: Event) -> None:
    with Worker(Store.connect(url, streams)):
        stop.wait()


def produce(url: str, data: Readings, rate: int, sent: Any) -> None:
    """Send at a steady rate. What fell due during the last write goes out together."""
    prepared, client = list(entries("json", data)), redis.Redis.from_url(url)
    done, started = 0, time.perf_counter()
    while done < len(prepared):
        due = min(len(prepared), int((time.perf_counter() - started) * rate) + 1)
        sent[done:due] = [time.time()] * (due - done)
        with client.pipeline(transaction=False) as pipe:
            for fields in prepared[done:due]:
                pipe.execute_command("XADD", STREAM, "*", *fields)
            pipe.execute()
        done = due
        time.sleep(0.001)


def resident(pid: int) -> int:
    """A process's memory in bytes, on Linux; elsewhere 0."""
    figures = Path(f"/proc/{pid}/statm")
    return int(figures.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") if figures.exists() else 0


def minisom_winner() -> Callable[[dict[bytes, bytes]], object]:
    from minisom import MiniSom

    som, normal = MiniSom(20, 20, SENSORS, random_seed=0), history(3000, 0)
    mean, spread = normal.mean(axis=0), normal.std(axis=0)

    def winner(fields: dict[bytes, bytes]) -> object:
        reading = json.loads(fields[b"data"])
        return som.winner((np.array([reading[name] for name in NAMES]) - mean) / spread)

    return winner


def row(work: str, ours: float, peer: str, theirs: float | None) -> None:
    against = f"{peer} {theirs:,.0f}/s | {ours / theirs:.2f}x" if theirs else "not installed |"
    print(f"| {work} | {ours:,.0f} readings/s | {against} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    quick = parser.parse_args().quick
    rows, fleet = (4000, 20) if quick else (300_000, 1000)
    keys = [name.encode() for name in NAMES]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # No rewrite of the log, which would fork Redis in the middle of one round and not of another.
        durable = "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"
        bench = Bench(stack.enter_context(redis_server(folder, *durable))[0], rounds=1 if quick else 3)
        print("| Work | somwatch | Peer | Ratio |\n|---|---|---|---|")

        bench.fill("json", readings(rows, 1))
        loop = bench.loop_rate(minisom_winner(), rows // 6) if find_spec("minisom") else None
        one = bench.rate()
        row("One JSON object an entry", one, "redis-py loop with MiniSom's winner", loop)
        both = bench.rate([[STREAM, SECOND_STREAM]])
        row("Two streams, two workers", bench.rate([[STREAM], [SECOND_STREAM]]), "one worker", both)
        bench.fill("json", readings(rows, fleet))
        row(f"JSON, {fleet:,} assets interleaved", bench.rate(), "one asset", one)

        bench.fill("fields", readings(rows // 2, 1))
        decoding = bench.loop_rate(lambda fields: np.array([float(fields[key]) for key in keys]), rows // 3)
        row("One field a sensor", bench.rate(), "reading and decoding alone", decoding)

        bench.fill("packed", readings(3 * rows, 1))
        one = bench.rate()
        row("Packed frames", one, "redis-py loop with MiniSom's winner", loop)
        bench.fill("packed", readings(3 * rows, fleet))
        row(f"Packed, {fleet:,} assets interleaved", bench.rate(), "one asset", one)

        straight, bench.model = bench.model, model_file(SENSORS, curved=True)
        units = Model.from_bytes(bench.model).local_models
        for form, work, count in (("json", "JSON", rows), ("packed", "Packed", 2 * rows)):
            bench.fill(form, readings(count, 1, curved=True))
            row(f"{work}, {units} local models", bench.rate(), "redis-py loop with MiniSom's winner", loop)
        bench.model = straight

        bench.client.flushall()
        waits_ms = 1000 * bench.latencies(*((2000, 1) if quick else (5000, 30)))
        median, worst = np.percentile(waits_ms, [50, 99])
        figures = f"p99 {worst:.1f} ms, median {median:.1f} ms, of {len(waits_ms)} changes"
        print(
            f"| Entry to visible alarm at {2000 if quick else 5000:,} readings/s | {figures} | | |",
            flush=True,
        )
        in_worker, in_redis = (f"{size / 1e3:.0f} kB" for size in bench.memory(fleet))
        print(f"| Memory an asset | {in_worker} in the worker, {in_redis} in Redis | | |")


if __name__ == "__main__":
    main()
