"""A plant-wide upset within the memory budget: every asset goes into a fault at once, on a Redis of 1 GB.

The producer sends five readings an asset whenever the worker has caught up. A refusal ends the run.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.rest import SENSORS, model_file, plant
from somwatch_service.publisher import Publisher
from somwatch_service.store import NotFound, Store
from somwatch_service.worker import Worker
from somwatch_service.worker.evidence import SHORT_ROWS
from tests.servers import redis_server, wait_for

FAULTY_ROWS, ROWS_AT_ONCE = 25, 5


def evidence(store: Store, alarm: str) -> str:
    try:
        return "whole" if len(store.alarms.evidence(alarm).trail.times) > SHORT_ROWS else "short"
    except NotFound:
        return "none"


def upset(url: str, assets: int, rows: int) -> Counter[str]:
    """How many alarms have how much evidence."""
    store = Store.connect(url)
    store.models.seed("default", model_file(SENSORS))
    run, names = plant(SENSORS, rows, seed=1), [f"asset-{number}" for number in range(assets)]
    values = np.vstack([run.values[:-FAULTY_ROWS], plant(SENSORS, FAULTY_ROWS, 0, seed=1).values])
    publisher, times = Publisher(store, patience_s=0), 1.8e9 + 60.0 * np.arange(rows)
    with Worker(store):
        wait_for(lambda: store.health().ready)
        for part in np.split(np.arange(rows), rows // ROWS_AT_ONCE):
            each = np.repeat(part, assets)
            publisher.send(names * len(part), run.sensors, values[each], times[each])
            wait_for(lambda: not store.health().streams[0].lag, timeout=600)
        wait_for(lambda: store.health().streams[0].counts.readings == assets * rows, timeout=600)
        return Counter(evidence(store, alarm.id) for alarm in store.alarms.open())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    print("| Assets | Readings each | Alarms raised | With whole evidence | With 10 readings | With none |")
    print("|---|---|---|---|---|---|")
    for assets, rows in [(20, 45)] if parser.parse_args().quick else [(5000, 325), (20_000, 45)]:
        with (
            tempfile.TemporaryDirectory() as folder,
            redis_server(Path(folder), "--maxmemory", "1gb") as (url, _),
        ):
            found = upset(url, assets, rows)
        figures = assets, rows, found.total(), found["whole"], found["short"], found["none"]
        print("|", " | ".join(f"{figure:,}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
