"""The one way to the kernels: run the detector, and keep what each step gave for each reading.

A twin is fed the kernels' own results of the steps before it, so a failure points to one step.
"""

import inspect
from collections import defaultdict
from contextlib import ExitStack
from copy import copy, deepcopy
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from somwatch.detection import detector as pipeline
from somwatch.detection import handover, intrinsics
from somwatch.detection.arrays import padded
from somwatch.detection.diagnosis.discriminants import _signs
from somwatch.detection.parameters import TREND_BLOCKS
from somwatch.detection.prognosis import forecast as forecasting
from somwatch.detection.prognosis import trend
from somwatch.detection.state import Sizes, StateLayout
from somwatch.detection.timing import timeline
from somwatch.som import competitive
from somwatch.som.compiled import kernel
from somwatch_service.store.trails import row_type
from somwatch_service.worker import tally

# Single precision, with room for sums of some 30 terms that cancel to a thirtieth of their size.
ROUNDING = 2**10 * float(np.finfo(np.float32).eps)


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
    "check_order": (timeline, "order", _fields),
    "follow_stops": (
        timeline,
        "stops",
        lambda result, given: {name: given[name] for name in ("running", "reason", "starts")},
    ),
    "take_steps": (
        pipeline,
        "step",
        lambda result, given: {
            "between": result.slots < 0,
            "apart": result.apart,
            **{name: given[name] for name in ("reason", "starts", "scaled", "tolerance")},
        },
    ),
    "validate": (pipeline, "valid", lambda result, given: {**result._asdict(), "reason": given["reason"]}),
    "find_dead_tags": (
        pipeline,
        "held",
        lambda result, given: {
            **given["as_sent"]._asdict(),
            "tolerance": result.tolerance,
            "causes": result.causes,
        },
    ),
    "find_innovations": (pipeline, "temporal", _fields),
    "mix_units": (pipeline, "local", lambda result, given: result._asdict() if given["imputed"] else {}),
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
    "decide": (
        pipeline,
        "decision",
        lambda result, given: {
            **result._asdict(),
            "reason": given["reason"],
            "score": given["scores"].score,
            "worst": given["scores"].worst,
            "outlier": given["scores"].outlier,
        },
    ),
    "join_past": (
        pipeline,
        "joined",
        lambda result, given: {
            "past_alarm": result[1],
            **{name: getattr(given["decisions"], name) for name in ("alarms", "alarm_fault")},
        },
    ),
    "explain": (pipeline, "explanation", _fields),
}
_VERDICT = ("bmu", "cluster", "abnormal", "fault", "confidence", "runner_up", "runner_up_confidence")


def _keep(columns, results):
    """In double precision, so that a twin does not share the kernel's rounding."""
    for name, column in results.items():
        column = column.astype(np.float64 if column.dtype.kind == "f" else column.dtype)
        columns[name] += column.tolist() if column.ndim == 1 else list(column)


def _recorded(step, results_of, columns):
    signature = inspect.signature(step.py_func)

    def call(*arguments):
        step(*arguments)
        _keep(columns, results_of(arguments[-1], signature.bind(*arguments).arguments))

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
        for step, (module, name, results_of) in _STEPS.items():
            recorded = _recorded(getattr(module, step), results_of, kept[name])
            stack.enter_context(patch.object(module, step, recorded))
        for batch in np.split(np.arange(len(slots)), np.unique([1, *random.integers(1, len(slots), 6)])):
            verdicts = detector.advance(states, slots[batch], times[batch], values[batch])
            _keep(kept["verdict"], {name: getattr(verdicts, name) for name in _VERDICT})

    assets = [[] for _ in feeds]
    for k, slot in enumerate(slots):
        results = {
            step: SimpleNamespace(**{name: column[k] for name, column in columns.items()})
            for step, columns in kept.items()
        }
        # Later steps see the means of a faster feed, and no dead tag. `vetted` is what validation gave.
        step, results["vetted"] = results["step"], copy(results["valid"])
        results["valid"].scaled, results["valid"].tolerance = step.scaled, results["held"].tolerance
        results["valid"].causes = results["held"].causes
        step.elapsed = results["order"].elapsed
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
        given = np.array([getattr(found[k], name) for k in rows])
        twin = np.array([wanted[k][name] for k in rows])
        assert given.shape == twin.shape, name
        same = np.isclose(given, twin, rtol, atol, True) if given.dtype.kind == "f" else given == twin
        first = same.reshape(len(rows), -1).all(axis=1).argmin()
        assert same.all(), f"{name} of row {rows[first]}: kernel {given[first]}, twin {twin[first]}"


def assert_follows(assets, step, new_twin, tolerance=ROUNDING):
    """Give each asset's judged rows to a twin of its own, whose `read` must give that step's results."""
    for rows in assets:
        twin, judged = new_twin(), [row for row in rows if not row.valid.reason]
        wanted = [on_trial(twin, row).read(row) for row in judged]
        assert_agree([getattr(row, step) for row in judged], wanted, tolerance, tolerance)


# Kernels that the detector reaches only through others, or not at all. Each is given the types that the
# product gives it, since any other would be compiled anew.


@kernel
def _multiply(vectors, matrix, alone, together):
    intrinsics.product(vectors[0], matrix, alone)
    intrinsics.products(vectors, matrix, together)


def multiply(vectors, matrix):
    """The first vector's product by itself, and then those of a tile."""
    out = np.full((1 + intrinsics.TILE, padded(matrix).shape[1]), np.nan, np.float32)
    _multiply(vectors, padded(matrix), out[0], out[1:])
    return out


_extend_trend, _forecast, _rise_of = map(kernel, (trend.extend_trend, forecasting.forecast, trend.rise_of))


def signs(static, readings):
    return _signs(static.astype(np.float32), readings.astype(np.float32))


class KernelTrend:
    def __init__(self, faults):
        at = StateLayout.of(Sizes(1, faults, 1)).offsets.trend
        self.state, self.at, self.faults = np.zeros(at.part[1]), at, faults

    def extend(self, seconds, progress):
        return _extend_trend(self.state, self.at, float(seconds), progress, self.faults)

    def blocks(self, fault, noise, since):
        return trend.trend_of(
            self.state, self.at, fault, self.faults, noise, float(since), np.empty((3, TREND_BLOCKS))
        )


def rise_of(times, progress, weights):
    return _rise_of(trend.Blocks(times, progress, weights))


def forecast(blocks, growth, fault, start_spread, period):
    """The time left, the spread of its logarithm, and for how long the rise has stalled."""
    return _forecast(trend.Blocks(*blocks), growth, fault, float(start_spread), float(period))


class KernelTally:
    def __init__(self, assets, sensors, ring_rows):
        self.counts, self.heard = np.zeros((assets, tally.TALLY_SIZE), np.int64), np.zeros(assets)
        self.ring = np.zeros((assets, ring_rows), row_type(sensors))

    def take(self, columns, now, stale_s):
        """Each row at which the kernel pauses, with whether its conditions changed."""
        rows, row = tally.JudgedRows(**columns), -1
        whole = tally.WholeRings(*(self.ring[name] for name in tally.WholeRings._fields))
        by_slot = (np.zeros((0, 1, 1), kind) for kind in (np.float32, np.float32, np.uint16))
        unused = tally.CompactRings(*np.zeros((3, 0)), np.zeros((0, 1)), *by_slot)
        arrays = tally.SlotArrays(self.counts, self.heard), whole, unused
        while True:
            row, changed = tally.tally_rows(rows, row + 1, now, stale_s, *arrays)
            if row == len(rows.slots):
                return
            yield row, changed


def compete(weights, rows, rates, consciences, dot):
    weights, record = weights.copy(), np.zeros((3, len(weights)))
    record[0] = 1
    competitive._compete(weights, rows, rates, consciences, record, dot, dot)
    return weights


def lvq3(weights, classes, rows, truths, rates):
    weights = weights.copy()
    competitive._supervise(weights, classes, rows, truths, rates, True, False, False)
    return weights
