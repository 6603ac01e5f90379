"""The demo plant, as gateways send it."""

from dataclasses import replace

import numpy as np

from somwatch_service import demo_plant

DEADBAND = 0.005


def skid_run(fault, rows, onset=0, seed=1):
    return replace(
        demo_plant.simulate(fault, rows=rows, onset=onset, ramp=0, seed=seed).recording, labels=None
    )


def with_deadband(run, of_span=False, deadband=DEADBAND, polled_every=None):
    """Each value is held until the truth is a share away: of that value, or of a span twice the largest."""
    held, spans = run.values.copy(), 2 * np.abs(run.values).max(axis=0)
    for row in range(1, len(held)):
        inside = np.abs(held[row] - held[row - 1]) <= deadband * (spans if of_span else np.abs(held[row - 1]))
        if not polled_every or row % polled_every:
            held[row, inside] = held[row - 1, inside]
    return replace(run, values=held)


def changes(run):
    """The time, name and value of each tag that differs from the row before."""
    rows, columns = np.nonzero(np.diff(run.values, axis=0, prepend=np.nan) != 0)
    return [
        (run.times[k].item(), run.sensors[j], run.values[k, j].item())
        for k, j in zip(rows, columns, strict=True)
    ]


def parts(run, groups, flush_rows=1, offsets=None):
    """Readings of each group of sensors. Every `flush_rows`, one group after another sends what it has."""
    return [
        {"time": run.times[row].item() + offset, **{run.sensors[j]: run.values[row, j].item() for j in group}}
        for start in range(0, len(run), flush_rows)
        for group, offset in zip(groups, offsets or [0] * len(groups), strict=True)
        for row in range(start, min(start + flush_rows, len(run)))
    ]
