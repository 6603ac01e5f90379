"""A small linear plant whose right answers are known: eight sensors driven by three slow disturbances."""

import numpy as np
from scipy.signal import lfilter

from somwatch.detection.verdicts import PROCESS
from somwatch.recordings import Recording

SENSORS = tuple(f"s{j}" for j in range(8))
PERIOD = 60.0
START = 1.7e9
_MIXING = np.random.default_rng(7).normal(size=(3, 8))
SPREAD = np.sqrt((_MIXING**2).sum(axis=0) + 0.25)
LEAK = np.array([0, 6, 0, 0, -5, 0, 0, 0.0])
WEAR = np.array([0, 0, 5, 0, 0, 0, 6, 0.0])


def readings(rows, seed):
    random = np.random.default_rng(seed)
    slow = lfilter([0.6], [1, -0.8], random.normal(size=(rows + 30, 3)), axis=0)[30:]
    return 50 + slow @ _MIXING + 0.5 * random.normal(size=(rows, 8))


def record(values, labels=None, times=None, sensors=None):
    if isinstance(labels, str):
        labels = [labels] * len(values)
    return Recording(
        sensors or tuple(f"s{j}" for j in range(values.shape[1])),
        values,
        START + PERIOD * np.arange(len(values)) if times is None else np.asarray(times, dtype=float),
        None if labels is None else np.array(labels, dtype=object),
    )


def shaking(rows, seed):
    """A fault with no steady offset: one sensor's noise grows."""
    values = readings(rows, seed)
    values[:, 7] += 5 * np.random.default_rng(seed + 1).normal(size=rows)
    return values


def with_fault(offset, severity, seed):
    return readings(len(severity), seed) + np.outer(severity, offset)


def step(offset, seed, rows=300, onset=100):
    return with_fault(offset, np.arange(rows) >= onset, seed)


def history():
    return [
        record(readings(3000, 0)),
        record(readings(300, 1) + LEAK, "leak"),
        record(readings(300, 2) + WEAR, "wear"),
        record(shaking(300, 3), "shaking"),
    ]


def raised(verdicts, kinds=PROCESS):
    """How many alarms of these kinds begin."""
    return int((np.diff((verdicts.alarms & kinds > 0).astype(int), prepend=0) > 0).sum())
