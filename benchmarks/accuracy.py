"""Accuracy with default settings, on public files as they are published.

    python -m benchmarks.accuracy --tep FOLDER --skab FOLDER --cmapss FOLDER

The first folder holds Tennessee Eastman's d00.dat to d21.dat and d00_te.dat to d21_te.dat; the second,
SKAB's CSV files; the third, C-MAPSS's train_FD001.txt, test_FD001.txt and RUL_FD001.txt.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import somwatch
from somwatch.detection.verdicts import PROCESS, UNKNOWN_FAULT, State, Verdicts
from somwatch.recordings import ReadOptions, Recording, read

TEP_PERIOD_S = 180
TEP_ONSET = 160  # healthy rows at the start of each test run
TEP_JUDGED = [fault for fault in range(1, 22) if fault not in (3, 9, 15)]  # as in the literature
TEP_UNTAUGHT = (7, 14, 17, 19, 20)
SKAB_TRAINING_ROWS = 400
FLIGHT_S = 3600
NEW_FLIGHTS, WORN_FLIGHTS = 30, 10  # labelled at each end of a training engine's life
LONGEST_LIFE = 125  # flights; the literature caps the life left here


def read_table(folder: Path, name: str) -> NDArray[np.float64]:
    if not (path := next(folder.rglob(name), None)):
        raise SystemExit(f"There is no {name} in {folder}.")
    return np.loadtxt(path)


def tep_run(folder: Path, fault: int, suffix: str = "") -> Recording:
    values = read_table(folder, f"d{fault:02d}{suffix}.dat")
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


def engines(folder: Path, part: str) -> list[Recording]:
    table = read_table(folder, f"{part}_FD001.txt")  # engine, flight, 3 settings, 21 sensors
    sensors = (*(f"set{number}" for number in range(1, 4)), *(f"s{number}" for number in range(1, 22)))
    runs = []
    for engine in np.unique(table[:, 0]):
        rows = table[table[:, 0] == engine]
        labels = np.full(len(rows), "", dtype=object)
        labels[:NEW_FLIGHTS], labels[-WORN_FLIGHTS:] = "normal", "worn"
        assets = np.full(len(rows), f"{part} {engine:g}", dtype=object)
        times = FLIGHT_S * rows[:, 1]
        runs.append(Recording(sensors, rows[:, 2:], times, labels if part == "train" else None, assets))
    return runs


def life_left(run: Verdicts) -> float:
    """Flights until failure, which is the last of those labelled worn."""
    if np.isfinite(run.drift_eta_s[-1]):
        return min(float(run.drift_eta_s[-1]) / FLIGHT_S + WORN_FLIGHTS - 1, LONGEST_LIFE)
    return WORN_FLIGHTS / 2 if run.state[-1] == State.FAULT else LONGEST_LIFE


def cmapss(folder: Path) -> Iterator[tuple[str, float]]:
    failed = engines(folder, "train")
    model = somwatch.train(failed)
    stated = [life_left(model.score(engine)) for engine in engines(folder, "test")]
    truth = np.minimum(read_table(folder, "RUL_FD001.txt"), LONGEST_LIFE)
    yield "RMSE of the life left, flights", float(np.sqrt(np.mean((stated - truth) ** 2)))

    model = somwatch.train(failed[:70])
    alarms = [model.score(engine).alarms & PROCESS > 0 for engine in failed[70:]]
    yield "new engines that raise an alarm, %", 100 * float(np.mean([a[:NEW_FLIGHTS].any() for a in alarms]))
    yield "median flights of warning", float(np.median([a.any() * (len(a) - 1 - a.argmax()) for a in alarms]))


SUITES = {
    "tep": ("Tennessee Eastman", tennessee_eastman),
    "skab": ("SKAB", skab),
    "cmapss": ("C-MAPSS FD001", cmapss),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for option in SUITES:
        parser.add_argument(f"--{option}", type=Path, metavar="FOLDER")
    folders = {option: folder for option, folder in vars(parser.parse_args()).items() if folder}
    if not folders:
        parser.error("give at least one folder")
    print("| Data | Figure | somwatch |\n|---|---|---|")
    for option, folder in folders.items():
        name, suite = SUITES[option]
        for figure, value in suite(folder):
            print(f"| {name} | {figure} | {value:.1f} |", flush=True)


if __name__ == "__main__":
    main()
