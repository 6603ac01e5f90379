"""How exactly a feed gives its values: it may round them, or send them only when they leave a deadband.

Either way a value stands for an interval, and repeats for longer than it did in the history.
"""

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles
from somwatch.detection.state import SensorAt
from somwatch.som.compiled import routine


@routine
def on_grid(value: float, step: float) -> bool:
    steps = value / step
    return bool(abs(steps - np.rint(steps)) < 1e-6)


@routine
def rounding_of(value: float, finest: float, coarsest: float) -> float:
    """The largest step, from `finest` up in tens, that a value could have been rounded to."""
    step = finest
    for _ in range(3):
        if 10 * step <= coarsest and on_grid(value, 10 * step):
            step *= 10
    return step


@routine
def note_move(state: Doubles, at: SensorAt, j: int, leap: float, likely_hold: float) -> None:
    """A sensor that keeps moving on after holding a value is not frozen. Its least move is its deadband.

    A poll or a timer also sends values from within the deadband. So "least" is a low running quantile, and
    a move counts only if a deadband of its size, whose hold is `likely_hold`, explains the wait for it.
    """
    if state[at.held + j] > p.FROZEN_HOLDS * likely_hold:
        return
    resumed, least = state[at.resumed + j], state[at.least_move + j]
    nearer = min(max(leap, least / p.DEADBAND_FALL), least * p.DEADBAND_RISE)
    state[at.least_move + j] = nearer if resumed else leap
    resumed += 1 if state[at.held + j] >= 1 else -p.UNHELD_MOVE
    state[at.resumed + j] = min(max(resumed, 0), p.MOST_RESUMED)


@routine
def learn_deadband(state: Doubles, at: SensorAt, suspect_hold: Doubles) -> None:
    """The feed's, as a share of a value: the geometric mean over the lively sensors that have shown one.

    Nothing is learned while most have halted with no hold before, as in a trip, where the rest also falter.
    """
    lively, proven, hints, unmoved, halted, logarithms = 0, 0, 0, 0, 0, 0.0
    for j in range(len(suspect_hold)):
        if suspect_hold[j] == 1:
            lively, hints = lively + 1, hints + (state[at.resumed + j] >= 1)
            unmoved += state[at.unmoved + j] > 0
            halted += (
                state[at.held + j] >= p.CHANCE_HOLD and state[at.resumed + j] + state[at.unmoved + j] < 1
            )
            if state[at.resumed + j] >= p.DEADBAND_PROOF:
                proven += 1
                logarithms += np.log(
                    min(state[at.least_move + j] / abs(state[at.last + j]), p.WIDEST_DEADBAND)
                )
    state[at.unsure] = hints > 0 and unmoved > 0
    if 2 * halted > lively:
        return
    if proven >= max(p.DEADBAND_WITNESSES, p.WITNESS_SHARE * lively):
        state[at.deadband] = np.exp(logarithms / proven)
    elif not hints:
        state[at.deadband] = 0


@routine
def deadband_of(state: Doubles, at: SensorAt, j: int) -> float:
    """In the sensor's unit. One that has seldom moved is taken to be like the others."""
    resumed, like_others = (
        state[at.resumed + j],
        p.DEADBAND_MARGIN * state[at.deadband] * abs(state[at.last + j]),
    )
    if not resumed:
        return float(like_others)
    own = state[at.least_move + j]
    return float(own if resumed >= p.DEADBAND_PROOF else min(own, like_others))


@routine
def rounded_hold(tolerance: float) -> float:
    """How many times longer a rounded value repeats: for ever, once the step hides the usual spread."""
    return np.inf if tolerance > 0.5 else 1 + p.ROUNDED_HOLD * tolerance


@routine
def deadband_hold(tolerance: float, noise: float) -> float:
    """The same within a deadband, which the sensor's noise alone may leave. Both are in deviations."""
    return float(
        min(np.exp((tolerance / noise) ** 2), np.inf if tolerance > 0.5 else 1 + p.DEADBAND_HOLD * tolerance)
    )
