"""How long the report on a month takes, for the usual fleet and for ten times it.

Needs a Redis server on PATH. The month is scored by a real worker first, which takes most of the run.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import somwatch
from somwatch.reports.period.page import to_html
from somwatch_service import demo_plant
from somwatch_service.publisher import Publisher
from somwatch_service.reporting import PeriodChoice, gather
from somwatch_service.store import Store
from somwatch_service.worker import Worker, WorkerOptions
from tests.servers import redis_server, wait_for

STEP_S = 1200
ROWS = 30 * 86_400 // STEP_S
FAULTY, GAPPY = 10, 7  # one asset in so many develops a fault, and one loses three days of readings


def feed_month(store: Store, assets: int) -> None:
    times = time.time() - STEP_S * np.arange(ROWS)[::-1]
    runs = [
        demo_plant.simulate(fault, rows=ROWS, onset=ROWS - 250 * (2 + k % 4), ramp=500, seed=k).recording
        for k, fault in enumerate([None] * 5 + list(demo_plant.FAULTS))
    ]
    for number in range(assets):
        run = runs[number % 5 if number % FAULTY else 5 + number // FAULTY % len(demo_plant.FAULTS)]
        rows = np.r_[:400, 616:ROWS] if number % GAPPY == 1 else np.arange(ROWS)
        name = f"Pump {number + 1}"
        Publisher(store).send(name, run.sensors, run.values[rows], times[rows])
        if number % 20 == 19 or number == assets - 1:  # so that unread readings do not fill Redis
            wait_for(lambda: not store.health().streams[0].lag, f"{name} to be scored")


def measure(model: bytes, assets: int, keep: Path | None) -> str:
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as (url, _):
        store = Store.connect(url)
        store.models.seed("default", model)
        with Worker(store, WorkerOptions(no_data_after_s=86_400)):
            feed_month(store, assets)
            runs = []
            for _ in range(3):  # the first waits for the last checkpoint, and loads matplotlib
                began, cpu_began = time.perf_counter(), time.thread_time()
                report = gather(store, PeriodChoice())
                gathered = time.perf_counter()
                page = to_html(report).encode()
                runs.append((time.perf_counter() - began, gathered - began, time.thread_time() - cpu_began))
        store.close()
    if keep:
        (keep / f"report-{assets}.html").write_bytes(page)
    seconds = " | ".join(f"{each:.2f} s" for each in min(runs))
    return f"| {assets:,} | {len(report.alarms):,} | {seconds} | {len(page) / 1000:,.0f} kB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the reports there, to look at")
    arguments = parser.parse_args()

    model = somwatch.train(demo_plant.history()).to_bytes()
    print("| Assets | Alarms | Whole report | Of that, gathering | CPU | Size |\n|---|---|---|---|---|---|")
    for assets in (3,) if arguments.quick else (100, 1000):
        print(measure(model, assets, arguments.keep), flush=True)


if __name__ == "__main__":
    main()
