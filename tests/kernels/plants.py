"""Two small plants, and assets on them to which most things happen that can."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import somwatch
from somwatch.detection import parameters as p
from somwatch.detection.detector import Detector
from somwatch.detection.normal.baselines import Baseline
from tests.detection import plant
from tests.detection.plant import PERIOD, START, record
from tests.kernels.steps import Feed, run

# In units of the sensors' noise.
OFFSETS = {
    "leak": [0, 12, 0, 0, -10, 0, 0, 0],
    "seep": [0, 9, 0, 3, -10, 0, 0, 0],
    "wear": [0, 0, 10, 0, 0, 0, 12, 0],
    "faint": [0, 0, 0, 0.9, 0, -0.9, 0, 0],
}
UNTAUGHT = [0, 0, -15, 20, 0, 14, 0, 0]
NOISE = 0.5


class Scene(NamedTuple):
    detector: Detector
    assets: list  # of the rows of each
    baselines: list

    def __repr__(self):
        return f"<Scene of {len(self.assets)} assets>"  # pytest takes seconds to print every row

    def judged(self):
        return [row for rows in self.assets for row in rows if not row.valid.reason]


def curved(rows, seed):
    """Seven sensors, of which the first is the load, and the others follow it along curves."""
    random = np.random.default_rng(seed)
    load = np.sin(np.arange(rows) / 11 + random.uniform(0, 7)) + 0.05 * random.normal(size=rows)
    curves = [load, load**2, np.abs(load), load**3, -(load**2), np.tanh(3 * load), load]
    return 50 + 6 * np.column_stack(curves) + NOISE * random.normal(size=(rows, 7))


def add(values, fault, severity=1.0):
    """Give readings a fault, in place."""
    if fault == "shaking":
        values[:, 5] += severity * 8 * NOISE * np.random.default_rng(len(values)).normal(size=len(values))
    else:
        values += NOISE * np.outer(severity, OFFSETS.get(fault, UNTAUGHT)[: values.shape[1]])
    return values


def history(readings):
    faults = [*OFFSETS, "shaking"]
    examples = [record(add(readings(200, k), fault), fault) for k, fault in enumerate(faults, 1)]
    return [record(readings(1200, 0), "normal"), *examples]


def sudden_faults(values):
    for first, last, fault, severity in [
        (20, 70, "leak", 1),
        (70, 95, "leak", np.linspace(1, 3, 25)),
        (95, 135, "wear", 1),
        (200, 260, "shaking", 1),
        (260, 290, "shaking", 4),
        (370, 430, "seep", 1),
        (445, 460, "untaught", 1),
    ]:
        add(values[first:last], fault, severity)
    values[125:135] = values[124]  # a trip during a fault
    return values


def slow_wear(values):
    """It rises, stalls, is repaired, and rises into its fault."""
    severity = np.interp(
        np.arange(len(values)), [10, 30, 90, 160, 240, 241, 260, 420], [0, 0.15, 0.15, 0.55, 0.55, 0, 0, 1.25]
    )
    return add(values, "wear", severity)


def halting_wear(values):
    """It stalls twice, the second time just short of its fault. Then a fault outgrows what was taught."""
    add(values[:310], "wear", np.interp(np.arange(310), [5, 60, 140, 220], [0, 0.45, 0.45, 0.88]))
    add(values[335:], "leak", np.interp(np.arange(len(values) - 335), [30, 125], [1, 1.7]))
    return values


def ailing_sensors(values):
    values[:45, 3] += 8 * NOISE  # off from the first reading
    values[45:100, 3] = np.nan  # and lost while its alarm stands
    add(values[100:220], "faint", 1.5)
    values[225:250, 4] = values[225:250, 4].round()
    values[235:245, 2:4] = values[235:245, 2:4].round()
    values[255:262] = np.nan
    values[270:273, 2], values[300:302, 2] = 90, 10  # past its hard limits
    values[320:335, 0] += np.linspace(0, 12, 15)
    values[345:385] = values[344]
    values[400:430, 4] = 75.123
    return values


def feed(values, seed, baseline=None):
    """With missing values, a gap, a stop, a reading sent again, and readings between steps."""
    random = np.random.default_rng(seed)
    values[random.random(values.shape) < 0.015] = np.nan
    values[140:143, 1:4] = np.nan
    values[[178, 179], 6] = 0
    rows = np.repeat(np.arange(len(values)), random.choice([1, 2], len(values), p=[0.97, 0.03]))
    steps = np.where(np.diff(rows, prepend=-1), 1, 0.25)
    steps[[58, 160, 332]] = 4, 4, 50
    times = START + PERIOD * steps.cumsum()
    times[110], rows[110] = times[107], rows[107]
    return Feed(times, values[rows], baseline)


def _scene(detector, readings, baselines):
    stories = [sudden_faults, slow_wear, ailing_sensors, halting_wear]
    feeds = [
        feed(story(readings(460, 20 + k) + (baseline.offset if baseline else 0)), k, baseline)
        for k, (story, baseline) in enumerate(zip(stories, baselines, strict=True))
    ]
    return Scene(detector, run(detector, feeds), baselines)


SETTINGS = {
    "run_condition": "s6 > 10",
    "startup_grace_s": 2 * PERIOD,
    "sensors": {"s2": {"low": 20.0, "high": 80.0}},
}


def one_machine():
    """A linear plant, which needs one unit."""
    detector = somwatch.train(history(plant.readings), settings=SETTINGS).detector
    assert len(detector.models.mean) == 1
    return _scene(detector, plant.readings, [None, Baseline(np.linspace(-1, 1, 8), 300), None, None])


def fleet():
    """A curved plant with many units, a condition, sisters, and lead-ups to one fault."""
    sisters = [
        replace(
            record(curved(150, k) + 0.3 * np.sin(k * np.arange(7)), "normal"),
            assets=np.full(150, f"sister {k}", object),
        )
        for k in (11, 12, 13)
    ]
    own = [replace(each, assets=np.full(len(each), "first", object)) for each in history(curved)]
    model = somwatch.train(own + sisters, settings=SETTINGS | {"conditions": ["s0"]})
    detector = model.detector
    assert len(detector.models.mean) > 1
    assert detector.fleet[-1] > 1
    worn = np.array(detector.faults) == "wear"
    taught = {
        "lead_ups": p.ENOUGH_LEAD_UPS,
        "bend": 0.5,
        "bend_spread": 0.7,
        "log_duration": np.log(150 * PERIOD),
        "duration_spread": 0.4,
        "start_spread": 0.05,
    }
    growth = {name: np.where(worn, value, getattr(detector.growth, name)) for name, value in taught.items()}
    detector = replace(detector, growth=detector.growth._replace(**growth))
    first = model.baselines["first"]
    return _scene(detector, curved, [first, None, first._replace(rows=100), first])
