"""The detector alone, on one core, by the number of sensors and of local models.

Rates are of `Model.score` on readings in memory, the best of a few rounds. The plant is synthetic, with six
taught faults, and a tenth of the readings are in one. The peer only finds winners on a 20x20 map.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

import somwatch
from benchmarks.rest import examples, plant


def quickest(work: Callable[[], object], rounds: int) -> float:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def minisom_rate(values: NDArray[np.float64]) -> float:
    from minisom import MiniSom

    som = MiniSom(20, 20, values.shape[1], random_seed=0)
    return len(values) / quickest(lambda: list(map(som.winner, values)), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    quick = parser.parse_args().quick
    rows = 1000 if quick else 30_000
    somwatch.train(examples(8, curved=True)).score(plant(8, 10))  # loads the kernels
    print(
        "| Sensors | Local models | Training | Readings a second | MiniSom's winner |\n|---|---|---|---|---|"
    )
    for sensors in (8,) if quick else (8, 52, 300):
        for curved in (False, True):
            history, start = examples(sensors, curved), time.perf_counter()
            model = somwatch.train(history)
            training = f"{time.perf_counter() - start:.1f} s for {len(history[0]):,} rows"
            later = replace(plant(sensors, rows, seed=1, curved=curved), labels=None)
            later.values[-rows // 10 :] = plant(sensors, rows // 10, 2, seed=1, curved=curved).values
            rate = rows / quickest(partial(model.score, later), 3)
            peer = f"{minisom_rate(later.values[:1000]):,.0f}" if find_spec("minisom") else "not installed"
            print(f"| {sensors} | {model.local_models} | {training} | {rate:,.0f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
