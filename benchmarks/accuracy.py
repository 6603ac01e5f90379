"""Accuracy with default settings, on the public Tennessee Eastman and SKAB files as they are published.

    python -m benchmarks.accuracy --tep FOLDER --skab FOLDER

The first folder holds d00.dat to d21.dat and d00_te.dat to d21_te.dat; the second, SKAB's CSV files.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import somwatch
from somwatch.detection.verdicts import PROCESS, UNKNOWN_FAULT
from somwatch.recordings import ReadOptions, Recording, read

TEP_PERIOD_S = 180
TEP_ONSET = 160  # healthy rows at the start of each test run
TEP_JUDGED = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]  # as in the literature
TEP_UNTAUGHT = (7, 14, 17, 19, 20)
SKAB_TRAINING_ROWS = 400


def tep_run(folder: Path, fault: int, suffix: str = "") -> Recording:
    values = np.loadtxt(next(folder.rglob(f"d{fault:02d}{suffix}.dat")))
    values = values.T if len(values) == 52 else values  # the normal training file is stored transposed
    labels = np.full(len(values), f"fault_{fault:02d}" if fault else "normal", dtype=object)
    sensors = tuple(f"x{number}" for number in range(1, 53))
    return Recording(sensors, values, TEP_PERIOD_S * np.arange(len(values), dtype=float), labels)


def tennessee_eastman(folder: Path) -> Iterator[tuple[str, float]]:
    training = [tep_run(folder, fault) for fault in range(22)]
    tests = {fault: tep_run(folder, fault, "_te") for fault in (0, *TEP_JUDGED)}
    faulty = slice(TEP_ONSET, None)

    model = somwatch.train(training[0])
    runs = [model.score(tests[fault]).take(faulty) for fault in TEP_JUDGED]
    yield "faulty rows found, %", 100 * float(np.mean([run.abnormal.mean() for run in runs]))
    yield "normal rows flagged, %", 100 * float(model.score(tests[0]).abnormal.mean())
    rows = [1 + np.argmax(np.append(run.alarms & PROCESS, 1) > 0) for run in runs]
    yield "median minutes to alarm", float(np.median(rows)) * TEP_PERIOD_S / 60

    model = somwatch.train(training)
    runs = [model.score(tests[fault]).take(faulty) for fault in TEP_JUDGED]
    right = [
        run.abnormal & (run.fault == model.faults.index(f"fault_{fault:02d}"))
        for fault, run in zip(TEP_JUDGED, runs, strict=True)
    ]
    yield "faulty rows found and named right, %", 100 * float(np.mean(right))

    model = somwatch.train([run for fault, run in enumerate(training) if fault not in TEP_UNTAUGHT])
    unknown = [model.score(tests[fault]).fault[faulty] == UNKNOWN_FAULT for fault in TEP_UNTAUGHT]
    yield "rows of untaught faults called unknown, %", 100 * float(np.mean(unknown))


def skab(folder: Path) -> Iterator[tuple[str, float]]:
    flags, truths = [], []
    for path in sorted(folder.rglob("*.csv")):
        if "anomaly-free" in path.name:
            continue
        run = read(path, ReadOptions(label_column="anomaly", ignore=("changepoint",)))
        assert run.times is not None
        assert run.labels is not None
        first = slice(SKAB_TRAINING_ROWS)
        model = somwatch.train(replace(run, values=run.values[first], times=run.times[first], labels=None))
        flags.append(model.score(run).abnormal[SKAB_TRAINING_ROWS:])
        truths.append(run.labels[SKAB_TRAINING_ROWS:] != "normal")
    flagged, faulty = np.concatenate(flags), np.concatenate(truths)
    yield "F1, %", 200 * (flagged & faulty).sum() / (flagged.sum() + faulty.sum())
    yield "normal rows flagged, %", 100 * flagged[~faulty].mean()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tep", type=Path)
    parser.add_argument("--skab", type=Path)
    arguments = parser.parse_args()
    if not (arguments.tep or arguments.skab):
        parser.error("give --tep, --skab or both")
    print("| Data | Figure | somwatch |\n|---|---|---|")
    suites = (("Tennessee Eastman", tennessee_eastman, arguments.tep), ("SKAB", skab, arguments.skab))
    for name, suite, folder in suites:
        for figure, value in suite(folder) if folder else ():
            print(f"| {name} | {figure} | {value:.1f} |", flush=True)


if __name__ == "__main__":
    main()
