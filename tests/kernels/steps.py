"""The one way to the kernels: run the detector, and keep what each step gave for each reading.

A twin is fed the kernels' own results of the steps before it, so a failure points to one step.
"""

import inspect
from collections import defaultdict
from contextlib import ExitStack
from copy import deepcopy
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from somwatch.detection import detector as pipeline
from somwatch.detection import handover
from somwatch.detection.timing import timeline


class Feed(NamedTuple):
    """One asset's readings."""

    times: np.ndarray
    values: np.ndarray
    baseline: object = None


def _fields(result, given):
    return result._asdict()


# By kernel: its module, the name under which a row holds its results, and those results as columns.
# `given` has the arguments by name, as the kernel left them.
_STEPS = {
    "check_order": (
        timeline,
        "order",
        lambda result, given: dict(zip(("reason", "starts", "elapsed"), result, strict=True)),
    ),
    "follow_stops": (
        timeline,
        "stops",
        lambda result, given: {name: given[name] for name in ("running", "reason", "starts")},
    ),
    "count_steps": (
        pipeline,
        "step",
        lambda result, given: {
            "between": result.slots < 0,
            "periods": result.periods,
            "apart": result.apart,
            **{name: given[name] for name in ("reason", "starts", "elapsed")},
        },
    ),
    "validate": (pipeline, "valid", lambda result, given: {**result._asdict(), "reason": given["reason"]}),
    "find_innovations": (pipeline, "temporal", _fields),
    "mix_units": (pipeline, "local", _fields),
    "score_charts": (pipeline, "charts", _fields),
    "weigh_evidence": (
        pipeline,
        "evidence",
        lambda result, given: {"shown": result, "score": given["scores"].score},
    ),
    "baseline_use": (pipeline, "baseline", lambda result, given: {"use": result}),
    "project_features": (pipeline, "features", _fields),
    "name_faults": (
        pipeline,
        "diagnosis",
        lambda result, given: {**result._asdict(), "unit": given["units"]},
    ),
    "follow_drift": (pipeline, "drift", lambda result, given: {**result._asdict(), "eta": result.eta.T}),
    "decide": (pipeline, "decision", _fields),
    "explain": (pipeline, "explanation", _fields),
}
_VERDICT = ("bmu", "cluster", "abnormal", "fault", "confidence", "runner_up", "runner_up_confidence")


def _keep(columns, results):
    """In double precision, so that a twin does not share the kernel's rounding."""
    for name, column in results.items():
        column = column.astype(np.float64 if column.dtype.kind == "f" else column.dtype)
        columns[name] += column.tolist() if column.ndim == 1 else list(column)


def _recorded(kernel, results_of, columns):
    signature = inspect.signature(getattr(kernel, "py_func", kernel))

    def call(*arguments):
        result = kernel(*arguments)
        _keep(columns, results_of(result, signature.bind(*arguments).arguments))
        return result

    return call


def run(detector, feeds, seed=0):
    """Each feed's rows, as in `row.valid.scaled`. The feeds are interleaved, and cut into uneven batches."""
    random = np.random.default_rng(seed)
    states = np.array([handover.new_state(detector) for _ in feeds])
    slots = random.permutation(np.repeat(np.arange(len(feeds)), [len(feed.times) for feed in feeds]))
    times, values = np.empty(len(slots)), np.empty((len(slots), len(detector.sensors)))
    for slot, feed in enumerate(feeds):
        handover.set_baseline(detector, states[slot], feed.baseline, key=0, afresh=False)
        times[slots == slot], values[slots == slot] = feed.times, feed.values

    kept = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        for kernel, (module, name, results_of) in _STEPS.items():
            recorded = _recorded(getattr(module, kernel), results_of, kept[name])
            stack.enter_context(patch.object(module, kernel, recorded))
        for batch in np.split(np.arange(len(slots)), np.unique([1, *random.integers(1, len(slots), 6)])):
            verdicts = detector.advance(states, slots[batch], times[batch], values[batch])
            _keep(kept["verdict"], {name: getattr(verdicts, name) for name in _VERDICT})

    assets = [[] for _ in feeds]
    for k, slot in enumerate(slots):
        results = {
            step: SimpleNamespace(**{name: column[k] for name, column in columns.items()})
            for step, columns in kept.items()
        }
        assets[slot].append(SimpleNamespace(time=float(times[k]), values=values[k], **results))
    return assets


def on_trial(twin, row):
    """The twin, or a copy for a reading between steps, which is judged and must leave no trace."""
    return deepcopy(twin) if row.step.between else twin


def assert_agree(found, wanted, rtol=0.0, atol=0.0):
    """Compare a step's results with its twin's, which are a dict for each row. Whole numbers must match."""
    assert len(found) == len(wanted) > 0
    for name in {name: None for row in wanted for name in row}:
        rows = [k for k, row in enumerate(wanted) if name in row]
        kernel = np.array([getattr(found[k], name) for k in rows])
        twin = np.array([wanted[k][name] for k in rows])
        assert kernel.shape == twin.shape, name
        same = np.isclose(kernel, twin, rtol, atol, True) if kernel.dtype.kind == "f" else kernel == twin
        first = same.reshape(len(rows), -1).all(axis=1).argmin()
        assert same.all(), f"{name} of row {rows[first]}: kernel {kernel[first]}, twin {twin[first]}"
