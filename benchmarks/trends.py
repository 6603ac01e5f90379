"""Long trends: what they cost to write, how much they keep, and how fast a month loads.

A month of readings at 52 sensors goes through a worker into a Redis of 1 GB that syncs every write: for a
hundred assets, and for ten times as many.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import redis

from benchmarks.rest import SENSORS, model_file
from benchmarks.stream import NAMES, PATIENCE_S, history
from somwatch.detection.verdicts import iso_time
from somwatch_service.publisher import Publisher
from somwatch_service.store import Store
from somwatch_service.worker import Worker
from somwatch_service.worker.trend_buffer import TrendBuffer
from somwatch_service.worker.trend_writer import TrendWriter
from tests.api.plant import client_for
from tests.servers import redis_server, wait_for

START, DAY_S, STEP_S = 1.7e9 // 86_400 * 86_400, 86_400, 600
SENT_AT_ONCE = 4000  # readings, so that the worker has no backlog, and folds them as it would live ones


@contextmanager
def cpu_time(spent: Counter[str], *methods: tuple[type, str]) -> Iterator[None]:
    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.thread_time_ns()
            result = method(*arguments)
            spent[method.__name__] += time.thread_time_ns() - started
            return result

        return call

    with ExitStack() as stack:
        for owner, name in methods:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        yield


def play(store: Store, names: list[str], days: int) -> int:
    """Gives the number of readings."""
    rows, each = days * DAY_S // STEP_S, max(1, SENT_AT_ONCE // len(names))
    values, publisher = history(20_000, 1), Publisher(store)
    for start in range(0, rows, each):
        steps = np.arange(start, min(rows, start + each))
        own = (steps[:, None] + 7 * np.arange(len(names))).ravel() % len(values)
        publisher.send(names * len(steps), NAMES, values[own], np.repeat(START + STEP_S * steps, len(names)))
        while store.health().streams[0].lag:
            time.sleep(0.005)
    wait_for(lambda: store.health().streams[0].length == 0, timeout=PATIENCE_S)
    return rows * len(names)


def milliseconds(work: Callable[[int], object], rounds: int) -> float:
    """The median."""
    taken = []
    for number in range(rounds):
        started = time.perf_counter()
        work(number)
        taken.append(time.perf_counter() - started)
    return 1000 * float(np.median(taken))


def measure(assets: int, days: int) -> None:
    names, spent = [f"asset-{k}" for k in range(assets)], Counter[str]()
    options = "--appendonly", "yes", "--appendfsync", "always", "--maxmemory", "1gb"
    with ExitStack() as stack:
        url = stack.enter_context(
            redis_server(Path(stack.enter_context(tempfile.TemporaryDirectory())), *options)
        )[0]
        store, raw = Store.connect(url), redis.Redis.from_url(url)
        store.models.seed("default", model_file(SENSORS))
        stack.enter_context(Worker(store))
        client = stack.enter_context(client_for(store))
        wait_for(lambda: store.health().ready, timeout=PATIENCE_S)
        with cpu_time(spent, (TrendBuffer, "fold"), (TrendWriter, "collect"), (TrendWriter, "next_writes")):
            readings = play(store, names, days)
        held = sum(raw.memory_usage(key, samples=0) or 0 for key in raw.scan_iter("*:trend-*", 1000))
        ends = START, START + days * DAY_S

        def month(number: int, **more: str) -> Any:
            period = dict(zip(("since", "until"), map(iso_time, ends), strict=True))
            return client.get(f"/v1/assets/{names[number]}/trend", params=period | more).raise_for_status()

        found = month(0).json()
        since, until = (datetime.fromtimestamp(end, UTC) for end in ends)
        cells = (
            f"{assets:,}",
            f"{spent.total() / readings / 1000:.2f} µs",
            f"{held / 1e6:.0f} MB",
            f"{found['kept']['sensors_s'] / DAY_S:.0f} and {found['kept']['health_s'] / DAY_S:.0f} days",
            f"{found['step_s'] / 60:.0f} min",
            f"{milliseconds(month, 9):.0f} ms",
            f"{milliseconds(lambda number: month(number, sensor='*'), 9):.0f} ms",
            f"{milliseconds(lambda _: list(store.trends.health(store.assets(), since, until)), 1):.0f} ms",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    quick = parser.parse_args().quick
    print(
        "| Assets | Worker's time a reading | In Redis | Sensors and health kept | A month's step "
        "| Month, 6 sensors | Month, all sensors | Month's health of all assets |"
    )
    print("|---" * 8 + "|")
    for assets in (10,) if quick else (100, 1000):
        measure(assets, 2 if quick else 30)


if __name__ == "__main__":
    main()
