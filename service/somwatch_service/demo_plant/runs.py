"""Recorded runs of the skid: one with a chosen fault, or a whole labelled history to train on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch.recordings.recording import NORMAL, Recording
from somwatch_service.demo_plant.skid import ADVICE, FAULTS, PERIOD_S, SENSORS, UNITS, Skid

DAY_S = 86_400.0
HISTORY_START = 1_735_689_600.0  # 2025-01-01 00:00 UTC
LIVE_START = HISTORY_START + 59 * DAY_S  # 1 March, after the last run of the history

# Severity is the elapsed share of the ramp to this power: 1 is steady wear, more accelerates.
_WEAR_POWER = {"bearing_wear": 2.5, "filter_clogging": 2.0, "seal_leak": 1.5}


@dataclass(frozen=True)
class Run:
    """A recording, and the (rows,) true severity of its fault: 0 is healthy, 1 fully developed."""

    recording: Recording
    severity: NDArray[np.float64]


def severity_curve(
    fault: str | None, rows: int, onset: int, ramp: int, power: float | None = None
) -> NDArray[np.float64]:
    """Give (rows,) severities that rise from 0 at row `onset` to 1 over `ramp` rows, and stay there."""
    if fault is None:
        return np.zeros(rows)
    if fault not in FAULTS:
        raise InputError(f"The demo plant has no fault {fault!r}. Choose from {', '.join(FAULTS)}.")
    elapsed = np.clip((np.arange(rows) - onset + 1) / max(ramp, 1), 0.0, 1.0)
    return elapsed ** (_WEAR_POWER.get(fault, 1.0) if power is None else power)


def simulate(
    fault: str | None = None,
    *,
    rows: int = 600,
    onset: int = 120,
    ramp: int = 240,
    power: float | None = None,
    seed: int | Sequence[int] = 0,
    start: float = LIVE_START,
) -> Run:
    """Simulate one run, a reading a minute.

    Healthy rows are labelled `normal`, rows of the ramp have the empty label, and developed rows have
    the fault's name.

    Args:
        fault: One of `FAULTS`, or None for a healthy run.
        rows: Length of the run.
        onset: The first row that the fault touches.
        ramp: Rows that the fault takes to develop; 0 is a step.
        power: Shape of the ramp: 1 is straight, more accelerates. By default, the fault's own.
        seed: The same seed gives the same load, weather and noise, whatever the fault.
        start: Time of the first row, in seconds since the epoch.
    """
    severity = severity_curve(fault, rows, onset, ramp, power)
    labels = np.full(rows, NORMAL, dtype=object)
    labels[severity > 0] = ""
    labels[severity >= 1] = fault
    recording = Recording(
        sensors=SENSORS,
        values=Skid(seed).run(fault, severity),
        times=start + PERIOD_S * np.arange(rows),
        labels=labels,
        name=f"demo plant, {fault or NORMAL}",
        units=UNITS,
        advice={fault: ADVICE[fault]} if fault else {},
    )
    return Run(recording, severity)


def history(seed: int = 0, healthy_days: int = 4) -> list[Recording]:
    """Give one skid's healthy days and three episodes of each fault, every run on a day of its own."""
    plan: list[tuple[str | None, int, int]] = [(None, 1440, 0)] * healthy_days
    plan += [(fault, ramp + 240, ramp) for ramp in (150, 210, 300) for fault in FAULTS]
    starts = HISTORY_START + 2 * DAY_S * np.arange(len(plan))
    return [
        simulate(fault, rows=rows, onset=60, ramp=ramp, seed=(seed, 1, run), start=starts[run]).recording
        for run, (fault, rows, ramp) in enumerate(plan)
    ]
