"""What is measured on the hard plant, each figure with its floor. Shares are in percent.

The floors are what users were promised on public data of the same kind, or what follows from how the plant
is built. None is set by what the detector reaches today.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

import somwatch
from somwatch.detection.verdicts import PROCESS, UNKNOWN_FAULT, State, Verdicts
from tests.accuracy import plant
from tests.accuracy.plant import FAULTS, STATION, STRANGERS, YEAR, at_station, in_process, process, station
from tests.detection.plant import raised

SUITES = {}
ONSET, ROWS = 150, 750
MONTH = 14_400  # rows of the process
PLAIN = [fault for fault in FAULTS if fault != "faint"]


class Figure(NamedTuple):
    name: str
    value: float
    least: float = -np.inf
    most: float = np.inf

    @property
    def met(self):
        return self.least <= self.value <= self.most


def suite(function):
    SUITES[function.__name__] = function
    return function


def percent(flags):
    return 100 * float(np.mean(flags))


def alarmed(verdicts):
    return verdicts.alarms & PROCESS > 0


def named(model, verdicts, fault):
    return verdicts.fault == model.faults.index(fault)


def examples(faults, asset=None):
    return [in_process(process(400, 100 + k, fault), fault, asset) for k, fault in enumerate(faults)]


@cache
def process_model(rows, faults=()):
    return somwatch.train([in_process(process(rows, 1), "normal"), *examples(faults)])


@cache
def trial(fault, size=1.0):
    return process(ROWS, [200, *fault.encode(), int(10 * size)], fault, size * (np.arange(ROWS) >= ONSET))


@cache
def healthy_month(seed=2):
    return process(MONTH, seed)


def _detection(model, change=lambda values: values):
    runs = [model.score(in_process(change(trial(fault)))) for fault in PLAIN]
    calm = model.score(in_process(change(healthy_month())))
    return calm, runs, percent([run.abnormal[ONSET:] for run in runs])


@suite
def detection():
    calm, runs, found = _detection(process_model(600))
    yield Figure("alarms in a month, after a day of history", raised(calm), most=2)
    yield Figure("normal rows flagged", percent(calm.abnormal), most=1.5)
    yield Figure("faulty rows flagged", found, least=95)
    yield Figure(
        "median rows to alarm", np.median([alarmed(run)[ONSET:].argmax() + 1 for run in runs]), most=9
    )
    over = [process(500, 5, fault, np.arange(500) < 200) for fault in PLAIN]
    cleared = [alarmed(process_model(600).score(in_process(run)))[200:].sum() for run in over]
    yield Figure("median rows to clear", np.median(cleared), most=70)


@suite
def short_histories():
    runs = [
        somwatch.train(in_process(process(rows, rows))).score(in_process(healthy_month()))
        for rows in (200, 300, 400)
    ]
    yield Figure("healthy time in alarm", percent(list(map(alarmed, runs))), most=1.5)


@suite
def warming():
    """Each run learns from its own first 400 seconds."""
    runs = [plant.rig(1200, seed, throttled_from=900) for seed in range(16)]
    flags = np.array([somwatch.train(run.take(np.arange(400))).score(run).abnormal for run in runs])
    yield Figure("normal rows flagged", percent(flags[:, 400:900]), most=15)
    yield Figure("faulty rows flagged", percent(flags[:, 900:]), least=90)


@suite
def untidy():
    def spoil(values):
        random = np.random.default_rng(0)
        values = np.where(random.random(values.shape) < 0.05, np.nan, np.round(values, 1))
        values[:, [3, 17]] = np.nan
        return values

    calm, _, found = _detection(process_model(600), spoil)
    yield Figure("normal rows flagged", percent(calm.abnormal), most=2.5)
    yield Figure("faulty rows flagged", found, least=92)
    spikes = healthy_month()[:3000].copy()
    spikes[100::200, 5] += 40
    yield Figure("alarms from single spikes", raised(process_model(600).score(in_process(spikes))), most=0)


@suite
def naming():
    model = process_model(4000, tuple(FAULTS))
    calm = model.score(in_process(healthy_month()))
    yield Figure("alarms in a month", raised(calm), most=1)
    for size, least in ((1.0, 93), (0.6, 80), (1.8, 80)):
        runs = {fault: model.score(in_process(trial(fault, size))) for fault in PLAIN}
        right = [named(model, run, fault)[ONSET:] for fault, run in runs.items()]
        yield Figure(f"named right at {size:g} times the taught size", percent(right), least=least)
        renamed = [np.count_nonzero(np.diff(run.alarm_fault[alarmed(run)])) for run in runs.values()]
        yield Figure(f"changes of an alarm's name at {size:g} times", np.mean(renamed), most=2)
    short_of_one = [
        named(model, model.score(in_process(np.where(np.arange(32) == j, np.nan, trial(fault)))), fault)[
            ONSET:
        ]
        for fault in PLAIN
        for j in range(1, 32, 5)
    ]
    yield Figure("named right with one sensor dead", percent(short_of_one), least=88)
    faint = model.score(in_process(trial("faint")))
    yield Figure("a faint fault named", percent(named(model, faint, "faint")[ONSET:]), least=80)
    single = [
        model.classify(row).fault[0] == k
        for k, fault in enumerate(model.faults)
        if FAULTS[fault][0] == "step" and fault != "faint"
        for row in trial(fault)[400::20]
    ]
    yield Figure("single readings of steady faults named", percent(single), least=85)


@suite
def faint():
    def found(model):
        return percent([model.score(in_process(process(600, seed, "faint"))).abnormal for seed in range(4)])

    yield Figure("rows of a faint fault flagged before it is taught", found(process_model(4000)), most=50)
    yield Figure("and after", found(process_model(4000, tuple(FAULTS))), least=80)
    # Healthy days that were labelled faulty differ from the history only as any other day does.
    phantoms = [in_process(process(480, 500 + k), f"phantom {k}") for k in range(5)]
    flagged = [
        somwatch.train([in_process(process(rows, rows), "normal"), *phantoms])
        .score(in_process(healthy_month()))
        .abnormal
        for rows in (500, 1500)
    ]
    yield Figure("normal rows flagged after healthy days were taught as faults", percent(flagged), most=2)


@suite
def unknown():
    def called_unknown(model, faults):
        return percent(
            [model.score(in_process(trial(fault))).fault[ONSET:] == UNKNOWN_FAULT for fault in faults]
        )

    yield Figure(
        "untaught faults called unknown",
        called_unknown(process_model(4000, tuple(FAULTS)), STRANGERS),
        least=90,
    )
    alike = ("feed_swings", "cooling_step", "cooling_sticks", "fouling_and_leak", "steam_step")
    model = process_model(600, tuple(fault for fault in PLAIN if fault not in alike))
    yield Figure("look-alikes of taught faults called unknown", called_unknown(model, alike), least=60)


@suite
def upsets():
    history, faults = process(6000, 3), ("feed_step", "cooling_step", "leak", "steam_swings")
    for k, fault in enumerate(faults):
        history[600 + 1400 * k :][:100] = process(100, k, fault)
    model = somwatch.train(in_process(history))
    yield Figure(
        "faults found after they lay unlabelled in the history",
        percent([model.score(in_process(trial(fault))).abnormal[ONSET:] for fault in faults]),
        least=95,
    )
    yield Figure(
        "rows left out, of 400 in upsets", sum(upset.rows for upset in model.summary.upsets), 360, 600
    )


@suite
def drift():
    model = process_model(4000, tuple(FAULTS))
    severity = np.r_[np.zeros(ONSET), np.linspace(0, 1, 900), np.ones(100)]
    left, midway = (
        (ONSET + 899 - np.arange(len(severity))) * plant.MINUTES_3,
        (severity > 0.4) & (severity < 0.8),
    )
    first, wrong, errors, held, declared, stalled = [], [], [], [], [], []
    for k, fault in enumerate(("feed_step", "cooling_step", "fouling", "leak", "steam_step")):
        run, code = (
            model.score(in_process(process(len(severity), 300 + k, fault, severity))),
            model.faults.index(fault),
        )
        first.append(severity[np.argmax(alarmed(run) & (run.alarm_fault == code) | (severity == 1))])
        wrong.extend(run.fault[run.fault >= 0] != code)
        errors.extend(np.nan_to_num(np.abs(run.drift_eta_s[midway] / left[midway] - 1), nan=1))
        held.extend(((run.drift_eta_low_s <= left) & (left <= run.drift_eta_high_s))[midway])
        declared.append(severity[np.argmax((run.state == State.FAULT) | (severity == 1))])
        halted = model.score(in_process(process(len(severity), 310 + k, fault, np.minimum(severity, 0.5))))
        stalled.extend(np.isfinite(halted.drift_eta_s[ONSET + 450 + 200 :]))
    yield Figure("severity at the first named alarm", 100 * np.median(first), most=25)
    yield Figure("named rows naming another fault", percent(wrong), most=5)
    yield Figure("error of time to fault", 100 * np.median(errors), most=20)
    yield Figure("ranges that held the truth", percent(held), least=80)
    yield Figure("severity when the fault is declared", 100 * np.median(declared), least=90)
    yield Figure("countdown shown after the drift stopped", percent(stalled), most=10)
    sudden = [
        model.score(in_process(trial(fault))).state[ONSET:] == State.FAULT
        for fault in ("feed_step", "fouling", "leak")
    ]
    yield Figure("rows until a sudden fault is declared", np.median(np.argmax(sudden, axis=1)), most=25)
    brief = process_model(600, tuple(FAULTS))
    lost = [
        brief.score(in_process(process(len(severity), 320, fault, severity))).drift_fault[midway] < 0
        for fault in ("feed_step", "fouling", "leak", "steam_step")
    ]
    yield Figure("drifts lost midway, after a day of history", percent(lost), most=5)


@suite
def sisters():
    fleet = [
        in_process(process(220, 400 + k) + plant.calibration(k), "normal", f"sister {k}") for k in range(12)
    ]
    model = somwatch.train(
        [in_process(process(600, 1), "normal", "first"), *examples(PLAIN, "first"), *fleet]
    )
    model = somwatch.with_baseline(model, in_process(process(300, 450) + plant.calibration(50)), "sister 50")
    for k, which in ((7, "of the history"), (50, "that came later")):

        def score(values, k=k):
            return model.score(in_process(values + plant.calibration(k), asset=f"sister {k}"))

        yield Figure(f"alarms in a month on a sister {which}", raised(score(healthy_month())), most=2)
        right = [named(model, score(trial(fault)), fault)[ONSET:] for fault in PLAIN]
        yield Figure(f"named right on a sister {which}", percent(right), least=88)
    strangers = [
        model.score(in_process(process(600, k) + plant.calibration(k), asset="new")) for k in range(60, 70)
    ]
    yield Figure("time in alarm of sisters with no baseline", percent(list(map(alarmed, strangers))), most=15)


@suite
def wear():
    model = somwatch.train([plant.engine(seed) for seed in range(40)])
    runs = [model.score(plant.engine(seed)) for seed in range(100, 140)]
    left = [len(run) - plant.WORN_FLIGHTS - np.arange(len(run)) for run in runs]
    warned = [rows[np.argmax(alarmed(run) | (rows == 0))] for run, rows in zip(runs, left, strict=True)]
    yield Figure(
        "new engines that raise an alarm", percent([alarmed(run)[:30].any() for run in runs]), most=7
    )
    yield Figure("flights of warning", np.median(warned), least=70)
    every, truth = Verdicts.join(runs), np.concatenate(left) * plant.HOUR
    late = (truth >= 20 * plant.HOUR) & (truth <= 60 * plant.HOUR)
    errors = np.nan_to_num(np.abs(every.drift_eta_s[late] / truth[late] - 1), nan=1)
    yield Figure("error of life left", 100 * np.median(errors), most=15)
    held = (every.drift_eta_low_s <= truth) & (truth <= every.drift_eta_high_s)
    yield Figure("ranges that held the truth", percent(held[np.isfinite(every.drift_eta_s)]), least=80)
    mixed = somwatch.train([plant.engine(seed, causes=2) for seed in range(20)])
    forecasts = [
        mixed.score(plant.engine(seed, causes=2)).drift_eta_s[-plant.WORN_FLIGHTS - 40]
        for seed in range(100, 120)
    ]
    errors = np.nan_to_num(np.abs(np.array(forecasts) / plant.HOUR / 40 - 1), nan=1)
    yield Figure("error at 40 flights left, with two causes under one name", 100 * np.median(errors), most=20)
    late = [
        model.score(plant.engine(seed, sound=600)).drift_eta_s[-plant.WORN_FLIGHTS - 40]
        for seed in range(100, 120)
    ]
    errors = np.nan_to_num(np.abs(np.array(late) / plant.HOUR / 40 - 1), nan=1)
    yield Figure("the same, for wear that sets in late", 100 * np.median(errors), most=20)
    ageless = [model.score(plant.ageless_engine(seed, 1000)) for seed in range(20)]
    yield Figure("time in alarm of engines that do not wear", percent(list(map(alarmed, ageless))), most=1.5)


CHANGES = {"power": (0.92, 0), "oil_temp": (1, 5), "pressure": (0.93, 0), "flow": (1.06, 0), "fan": (1, -15)}


def _watch(model, later):
    """As the scorecard does: a change lasts every third week, and one that meets a false alarm is missed."""
    weeks = len(later) // 168
    changed = np.arange(len(later)) // 168 % 3 == 1

    def alarms_by_week(values):
        verdicts = model.score(at_station(values))
        return verdicts, alarmed(verdicts)[: weeks * 168].reshape(weeks, 168).any(axis=1)[1::3]

    (calm, falsely), caught = alarms_by_week(later), []
    for sensor, (factor, offset) in CHANGES.items():
        values, j = later.copy(), STATION.index(sensor)
        values[changed, j] = values[changed, j] * factor + offset
        caught.append(alarms_by_week(values)[1] & ~falsely)
    return calm, percent(caught)


@cache
def station_model():
    return somwatch.train(at_station(station(YEAR, 1)))


@suite
def curves():
    model = station_model()
    calm, caught = _watch(model, station(YEAR, 2))
    yield Figure("alarms a month", raised(calm) / 12, most=0.3)
    yield Figure("changes caught", caught, least=90)
    recalibrated = station(2000, 7) + 0.7 * (np.array(STATION) == "winding_a")
    yield Figure(
        "time in alarm after one of three like sensors reads 0.7 °C higher",
        percent(alarmed(model.score(at_station(recalibrated)))),
        most=1.5,
    )
    hours, blamed = station(YEAR, 2), []
    for j in range(1, len(STATION)):
        values = hours[::20] + 1.5 * hours[:, j].std() * (np.arange(len(STATION)) == j)
        alone = model.advance(
            model.new_states(len(values)), range(len(values)), np.zeros(len(values)), values
        )
        blamed.append(alone.blamed[:, 0] == j)
    yield Figure("single readings that blame the sensor that is off", percent(blamed), least=90)
    brief = [somwatch.train(at_station(station(300, seed, 2000))).local_models for seed in range(2)]
    yield Figure("local models from 25 rows a sensor", max(brief), most=1)
    between = model.score(at_station(station(300, 3, 2000, recycling=0.5)))
    yield Figure("rows midway between two modes flagged", percent(between.abnormal), least=90)
    yield Figure(
        "rows of a clean history left out",
        sum(upset.rows for upset in model.summary.upsets),
        most=0.01 * YEAR,
    )


@suite
def seasons():
    calm, caught = _watch(
        somwatch.train(at_station(station(YEAR // 4, 4, -YEAR // 8))), station(3 * YEAR // 4, 5, YEAR // 8)
    )
    yield Figure("time in alarm, after a history of one winter", percent(alarmed(calm)), most=15)
    yield Figure("changes caught", caught, least=50)
    yield Figure(
        "midsummer rows in unfamiliar conditions", percent(calm.unfamiliar[3000:3600] == 0), least=80
    )


@suite
def smallest_change():
    """The stated change raises an alarm about half the time, so less seldom does, and more mostly will."""
    for name, model, values, make in (
        ("station", station_model(), station(YEAR, 6), at_station),
        ("process", process_model(4000, tuple(FAULTS)), healthy_month(), in_process),
    ):
        stated = [(j, change) for j, change in enumerate(model.smallest_change.values()) if change]
        for factor, least, most in ((0.7, 0, 30), (1.4, 70, 100)):
            caught = []
            for k in range(44):
                (j, change), start = stated[k % len(stated)], k * (len(values) - 400) // 44
                rows = values[start : start + 400].copy()
                rows[100:, j] += factor * change * (-1) ** (k // 3)
                caught.append(alarmed(model.score(make(rows))).any())
            yield Figure(f"{name}: {factor:g} times the stated change caught", percent(caught), least, most)
