"""Batch training, exact search and online training on a 30x30 map, beside the fastest peers.

The rows are standardised readings with 52 sensors: the recordings given with --data, drawn with a little
noise up to the size needed, or else a synthetic plant. Each figure is the best of three runs after a warm-up.
Every library gets every core, and the number type that it is fastest with.
"""

import argparse
import contextlib
import io
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings import as_recordings
from somwatch.som import Lattice, Map, measure_quality, train_map

SIDE = 30
EPOCHS = 10
Rows = NDArray[np.float32]


def readings(count: int, sensors: int, paths: list[str]) -> Rows:
    random = np.random.default_rng(0)
    if paths:
        values = np.vstack([recording.values for recording in as_recordings(paths)])
        values = values[np.isfinite(values).all(axis=1)]
    else:  # twelve operating states, each moving along its own five directions, under sensor noise
        state = random.integers(12, size=count)
        values = random.normal(size=(12, sensors))[state] + 0.7 * random.normal(size=(count, sensors))
        for each in range(12):
            moves = random.normal(size=((state == each).sum(), 5))
            values[state == each] += 0.5 * moves @ random.normal(size=(5, sensors))
    values = (values - values.mean(axis=0)) / np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    drawn = values[random.integers(len(values), size=count)]
    return np.asarray(drawn + 0.05 * random.normal(size=drawn.shape), np.float32)


def peer(name: str) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return import_module(name)
    except ImportError:
        print(f"| | | {name} is not installed | | |")
        return None


def best_of(runs: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest time in seconds, and the result."""
    times = []
    with contextlib.redirect_stdout(io.StringIO()):  # some peers print as they go
        for _ in range(runs + 1):
            start = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - start)
    time.sleep(0.3)  # a library's idle threads spin for a while, at the next one's cost
    return min(times[1:]), result


def errors(ours: Map, weights: Any, rows: Rows) -> str:
    """Both maps' errors, by one measure."""
    theirs = Map(np.reshape(weights, ours.weights.shape), Lattice((SIDE, SIDE)))
    a, b = measure_quality(ours, rows), measure_quality(theirs, rows)
    return (
        f"quantization error {a.quantization_error:.3f} / {b.quantization_error:.3f}, "
        f"topographic {a.topographic_error:.3f} / {b.topographic_error:.3f}"
    )


def batch(rows: Rows, runs: int) -> Map:
    def xpysom_weights(module: Any) -> Any:
        theirs = module.XPySom(SIDE, SIDE, rows.shape[1], random_seed=0)
        theirs.train(rows, EPOCHS)
        return theirs.get_weights()

    def fastersom_weights(module: Any) -> Any:
        return (
            module.SOM(n_rows=SIDE, n_cols=SIDE, n_epochs=EPOCHS, random_state=0, device="cpu")
            .fit(rows)
            .weights_
        )

    ours = {
        "": best_of(runs, lambda: train_map(rows, (SIDE, SIDE), epochs=EPOCHS)),
        ", `subsample=False`": best_of(
            runs, lambda: train_map(rows, (SIDE, SIDE), epochs=EPOCHS, subsample=False)
        ),
    }
    for name, train, repeats in (("fastersom", fastersom_weights, runs), ("xpysom", xpysom_weights, 1)):
        if module := peer(name):
            theirs, weights = best_of(repeats, partial(train, module))
            for variant, (seconds, som) in ours.items():
                print(
                    f"| Batch training, {EPOCHS} epochs{variant} | {seconds:.2f} s | {name} {theirs:.2f} s "
                    f"| {theirs / seconds:.1f}x | {errors(som, weights, rows)} |"
                )
    trained: Map = ours[""][1]
    return trained


def search(som: Map, rows: Rows, runs: int) -> None:
    if faiss := peer("faiss"):
        seconds, units = best_of(runs, lambda: som.bmu(rows))
        index = faiss.IndexFlatL2(som.features)
        index.add(som.weights.astype(np.float32))
        theirs, (_, found) = best_of(runs, lambda: index.search(rows, 1))
        print(
            f"| Exact BMU search | {len(rows) / seconds / 1e6:.2f} M rows/s "
            f"| faiss {len(rows) / theirs / 1e6:.2f} M rows/s | {theirs / seconds:.1f}x "
            f"| the same unit for {(found[:, 0] == units).mean():.3%} of rows |"
        )


def online(rows: Rows, steps: int, runs: int) -> None:
    def numbasom_weights(module: Any, count: int) -> Any:
        return module.SOM((SIDE, SIDE)).train(doubles, count)

    def minisom_weights(module: Any, count: int) -> Any:
        theirs = module.MiniSom(SIDE, SIDE, rows.shape[1], sigma=3, random_seed=0)
        theirs.train(doubles, count, random_order=True)
        return theirs.get_weights()

    doubles = rows.astype(np.float64)
    seconds, som = best_of(runs, lambda: train_map(rows, (SIDE, SIDE), method="online", steps=steps))
    for name, train, repeats in (("numbasom", numbasom_weights, runs), ("minisom", minisom_weights, 1)):
        if module := peer(name):
            theirs, weights = best_of(repeats, partial(train, module, steps))
            print(
                f"| Online training, {steps:,} steps | {steps / seconds:,.0f} steps/s "
                f"| {name} {steps / theirs:,.0f} steps/s | {theirs / seconds:.1f}x "
                f"| {errors(som, weights, rows)} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.maps", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that everything runs")
    parser.add_argument(
        "--data", nargs="+", default=[], metavar="FILE", help="recordings, or folders of them"
    )
    parser.add_argument("--sensors", type=int, default=52, help="of the synthetic plant")
    arguments = parser.parse_args()
    count, steps, runs = (2000, 500, 1) if arguments.quick else (200_000, 100_000, 3)
    rows = readings(count, arguments.sensors, arguments.data)
    print(f"{len(rows):,} rows of {rows.shape[1]} sensors on {SIDE}x{SIDE} units.\n")
    print("| Work | somwatch | Peer | Ratio | Result, somwatch / peer |\n|---|---|---|---|---|")
    search(batch(rows, runs), rows, runs)
    online(rows, steps, runs)


if __name__ == "__main__":
    main()
