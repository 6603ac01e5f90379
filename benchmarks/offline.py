"""The command line on files: start-up, import, train, score, backtest and report, with peak memory.

Every figure is a whole process, start-up included, with the kernels already compiled unless it says
otherwise. The data is a synthetic plant that nothing was tuned to, and any real exports given with --real.
The peer for import and for score is pandas only reading the same CSV into floats and times; elsewhere the
limit is the project's own. "Once loaded" leaves out the start-up of both, by timing later readings in a
process that has imported numba, as one that trains or scores has.
"""

import argparse
import compileall
import gzip
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import cycle
from pathlib import Path

SOMWATCH = (sys.executable, "-c", "from somwatch_service.cli import main; main()")
OURS = "from somwatch.recordings import read"
THEIRS = "import pandas; read = lambda path: pandas.read_csv(path, parse_dates=[0], na_values=['Bad'])"
ONCE = "import sys; {}; read(sys.argv[1])"
AGAIN = ONCE + "; import timeit; print(min(timeit.repeat(lambda: read(sys.argv[1]), number=1, repeat=7)))"
IMPORT, PANDAS = ((sys.executable, "-c", ONCE.format(reader)) for reader in (OURS, THEIRS))
REAL_BYTES = 250_000_000  # a real export is also repeated to this size
USUAL_ROWS = 10_000  # a week of readings a minute apart
IMPORT_MEGABYTES = (1, 10, 40)
FAULTS = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def write_plant(path: Path, rows: int, sensors: int, seed: int) -> None:
    """Sensors that follow six slow causes, with an episode of each fault and a few status texts."""
    import numpy as np
    import polars as pl
    from scipy.signal import lfilter

    plant, random = np.random.default_rng(sensors), np.random.default_rng(seed)
    mixing, offsets = plant.normal(size=(6, sensors)), plant.uniform(10, 500, sensors)
    shifts = 3 * plant.normal(size=(FAULTS + 1, sensors)) * (plant.random((FAULTS + 1, sensors)) < 0.4)
    shifts[0] = 0
    causes = lfilter([0.3], [1, -0.95], random.normal(size=(rows, 6)), axis=0)
    classes = np.zeros(rows, int)
    for fault in range(1, FAULTS + 1):
        start = rows * fault // (FAULTS + 1)
        classes[start : start + rows // 40] = fault
    labels = pl.Series("label", ["normal", *(f"fault_{k}" for k in range(1, FAULTS + 1))])
    minutes = pl.Series("time", (1_700_000_040 + 60 * (seed * rows + np.arange(rows))) * 1000)
    times = minutes.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%d %H:%M:%S")
    with path.open("wb") as file:
        for start in range(0, rows, 20_000):
            part = slice(start, start + 20_000)
            values = offsets + causes[part] @ mixing + shifts[classes[part]]
            values += 0.3 * random.normal(size=values.shape)
            values[random.random(len(values)) < 0.002, 0] = np.nan
            frame = pl.from_numpy(values, [f"tag_{k}" for k in range(sensors)]).fill_nan(None)
            frame = frame.select(times[part], pl.all(), labels.gather(classes[part]))
            frame.write_csv(file, include_header=not start, float_precision=3, null_value="Bad")


def plant_file(folder: Path, rows: int, sensors: int, seed: int) -> Path:
    # In a process of its own: a child's peak memory never reads lower than its parent's.
    path = folder / f"plant_{seed}.csv"
    writer = multiprocessing.get_context("spawn").Process(
        target=write_plant, args=(path, rows, sensors, seed)
    )
    writer.start()
    writer.join()
    return path


def run(*command: object, times: int = 1, cache: Path | None = None) -> Cost:
    """The quickest of some runs. `cache` is the folder for compiled kernels."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    costs = []
    for _ in range(times):
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            child = subprocess.Popen(
                list(map(str, command)), stdout=subprocess.DEVNULL, stderr=errors, env=environment
            )
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = status
            seconds = time.perf_counter() - start
            if status:
                errors.seek(0)
                sys.exit(f"{command[3:]} failed: {errors.read().decode()[-600:]}")
        costs.append(Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(costs, key=lambda cost: cost.seconds)


def show(work: str, cost: Cost, peer: str = "", peer_seconds: float | None = None) -> None:
    ratio = f"{peer_seconds / cost.seconds:.1f}x" if peer_seconds else ""
    print(f"| {work} | {cost} | {peer} | {ratio} |", flush=True)


def start_up(folder: Path, quick: bool) -> None:
    data, model = plant_file(folder, 1000, 52, 0), folder / "plant.som"
    train, score = (*SOMWATCH, "train", data, "-o", model), (*SOMWATCH, "score", model, data)
    run(*train)
    run(*score)
    show("`--help`", run(*SOMWATCH, "--help", times=5), "limit 0.3 s", 0.3)
    show("score, 1,000 rows of 52 sensors", run(*score, times=3), "limit 1.5 s", 1.5)
    show("train, the same", run(*train))
    if not quick:
        show("First score ever, compiling", run(*score, cache=folder / "first_score"))
        show("First train ever, compiling", run(*train, cache=folder / "first_train"))


def compare_import(path: Path, size: str, once_loaded: bool = True) -> Cost:
    """Gives what pandas took."""
    run(*IMPORT, path)  # compiles, and leaves the file in the system's cache for both
    pandas = run(*PANDAS, path)
    show(f"import, {size}", run(*IMPORT, path), f"pandas {pandas}", pandas.seconds)
    if once_loaded:
        ours, theirs = (
            float(
                subprocess.check_output([sys.executable, "-c", AGAIN.format(f"import numba; {reader}"), path])
            )
            for reader in (OURS, THEIRS)
        )
        print(
            f"| the same, once loaded | {ours:.4f} s | pandas {theirs:.4f} s | {theirs / ours:.1f}x |",
            flush=True,
        )
    return pandas


def compare_score(model: Path, path: Path, size: str, pandas: Cost) -> None:
    show(
        f"score, {size}", run(*SOMWATCH, "score", model, path), f"pandas reads it in {pandas}", pandas.seconds
    )


def write_repeated(source: Path, path: Path) -> None:
    """A comma-separated export with its times first, over and over, under times that run on."""
    with (gzip.open if source.suffix == ".gz" else open)(source, "rb") as file:
        head, *lines = file.read().splitlines()
    rests = [line.partition(b",")[2] for line in lines]
    first, second = (datetime.fromisoformat(line.partition(b",")[0].decode()) for line in lines[:2])
    with path.open("wb") as file:
        file.write(head + b"\n")
        for row, rest in enumerate(cycle(rests)):
            if file.tell() >= REAL_BYTES:
                return
            file.write(f"{first + row * (second - first):%Y-%m-%d %H:%M:%S},".encode() + rest + b"\n")


def real_export(folder: Path, source: Path) -> None:
    model, repeated = folder / "real.som", folder / "repeated.csv"
    write_repeated(source, repeated)
    run(*SOMWATCH, "train", source, "-o", model)
    for path, size in (
        (source, source.name),
        (repeated, f"{source.name} repeated to {REAL_BYTES / 1e6:g} MB"),
    ):
        compare_score(model, path, size, compare_import(path, size))


def one_size(folder: Path, rows: int, sensors: int, everything: bool = True) -> None:
    size, model = f"{rows:,} rows of {sensors} sensors", folder / "plant.som"
    history = plant_file(folder, rows, sensors, 0)
    limit = () if everything else ("limit 300 s, 6,000 MB", 300)
    show(f"train, {size}", run(*SOMWATCH, "train", history, "-o", model), *limit)
    later = plant_file(folder, rows, sensors, 1) if everything else history
    pandas = run(*PANDAS, later) if everything else compare_import(later, size, once_loaded=False)
    compare_score(model, later, size, pandas)
    if everything:
        backtest = (*SOMWATCH, "backtest", model, later)
        show(f"backtest, {size}", run(*backtest))
        show(f"backtest with report, {size}", run(*backtest, "--report", folder / "report.html"))


def imports(folder: Path, quick: bool) -> None:
    for sensors in (8,) if quick else (8, 52, 300):
        for megabytes in IMPORT_MEGABYTES[: 1 if quick else None]:
            path = plant_file(folder, megabytes * 1_000_000 // (27 + 8 * sensors), sensors, 0)
            compare_import(path, f"{megabytes} MB of {sensors} sensors")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.offline", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that everything runs")
    parts = ("start", "import", "sizes", "tenfold", "real", "million")
    parser.add_argument("--only", choices=parts, help="one part; the million rows need 2.5 GB of disk")
    parser.add_argument(
        "--real", type=Path, nargs="+", default=[], metavar="CSV", help="with ISO times first"
    )
    arguments = parser.parse_args()
    chosen = [arguments.only] if arguments.only else parts

    for packages in ("core", "service"):  # as pip has done for pandas
        compileall.compile_dir(Path(__file__).parents[1] / packages, quiet=1)

    print("| Work | somwatch: time, peak memory | Peer or limit | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "start" in chosen:
            start_up(folder, arguments.quick)
        if "import" in chosen:
            imports(folder, arguments.quick)
        if "sizes" in chosen:
            for sensors in (8,) if arguments.quick else (8, 52, 300):
                one_size(folder, 2000 if arguments.quick else USUAL_ROWS, sensors)
        if "tenfold" in chosen and not arguments.quick:
            for sensors in (8, 52, 300):
                one_size(folder, 10 * USUAL_ROWS, sensors)
        for source in arguments.real if "real" in chosen else ():
            real_export(folder, source)
        if "million" in chosen and not arguments.quick:
            one_size(folder, 1_000_000, 300, everything=False)


if __name__ == "__main__":
    main()
