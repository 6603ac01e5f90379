"""What a model can see: the smallest lasting change of each sensor that it raises an alarm for."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags
from somwatch.detection.limits.charts import Statistic
from somwatch.detection.limits.learning import chart_statistics
from somwatch.detection.normal.learning import Normal
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.series import ewma


def smallest_changes(normal: Normal, profile: Profile, healthy: Runs, stops: bool) -> Doubles:
    """(sensors,) in their own units: the offset that raises an alarm in half the stretches that it lasts.

    A sensor's expected value does not depend on its own, so an offset moves each of its charts in
    proportion. No search is needed. It is NaN for a sensor that raises no process alarm. If the model knows
    of `stops`, at which charts and delays begin again, the runs are kept apart. Otherwise they are excerpts.
    """
    runs, limits, sensors = healthy[np.flatnonzero(healthy.judged)], normal.limits, len(profile.role)
    runs = Runs(runs.scaled, runs.tolerance, runs.reason, (runs.starts & stops) | (np.arange(len(runs)) == 0))
    residuals = runs.residuals(normal.gaussian, normal.models)
    statistics = chart_statistics(limits, runs, residuals)[:, :, :sensors]
    stretches = np.array_split(np.arange(len(runs)), max(len(runs) // p.LASTING_ROWS, 1))
    starts = runs.starts | np.isin(np.arange(len(runs)), [rows[0] for rows in stretches])
    present, deviation = np.isfinite(runs.tolerance), residuals.local.deviation
    deviation *= np.maximum(limits.held_out / np.median(deviation, axis=0), 1)  # later readings fit less well

    wider = limits.by_unit[:, :, :sensors]
    needed = np.full((2, len(runs), sensors), np.inf)  # upward and downward, to be past a limit at each row
    for chart in np.flatnonzero(limits.statistic < Statistic.SQUARE):
        kind = limits.statistic[chart]
        gain = present / (1 if kind == Statistic.LEVEL else deviation) / wider[residuals.local.unit, kind]
        response = ewma(gain, starts, limits.span[chart], settled=True) + 1e-12
        room = normal.margin * limits.width[chart, :sensors] - np.multiply.outer(
            [1, -1], statistics[:, chart]
        )
        needed = np.minimum(needed, np.maximum(room, 0) / response)
    shewhart = limits.shewhart * wider[residuals.local.unit, Statistic.RESIDUAL]
    room = shewhart - np.multiply.outer([1, -1], residuals.local.static)
    lasting = np.minimum(
        _for_long_enough(needed, starts, p.ON_DELAY_ROWS),
        _for_long_enough(
            np.where(present, np.maximum(room, 0) * deviation, np.inf), starts, p.OUTLIER_DELAY_ROWS
        ),
    )
    enough = np.concatenate([lasting[:, rows].min(axis=1) for rows in stretches])
    shares = np.repeat([present[rows].mean(axis=0) for rows in stretches], 2, axis=0)
    # A sensor's outages do not count, nor does a stretch with no run that is long enough for a delay.
    counted = (2 * shares >= shares.max(axis=0)) & np.isfinite(enough)
    usual = [
        np.median(own[kept]) if kept.any() else np.inf for own, kept in zip(enough.T, counted.T, strict=True)
    ]
    found = np.where(profile.watched, usual * profile.scale, np.nan)
    if stops and np.isinf(found).any():  # only other runs than the history's could raise its alarm
        return np.where(np.isinf(found), smallest_changes(normal, profile, healthy, False), found)
    return found


def _for_long_enough(needed: Doubles, starts: Flags, delay: int) -> Doubles:
    """At each row, what was needed to be past a limit for the last `delay` rows, all of one run."""
    rows, delay = np.arange(len(starts)), min(delay, len(starts))
    ages = rows - np.maximum.accumulate(rows * starts)
    padded = np.pad(needed, ((0, 0), (delay - 1, 0), (0, 0)))
    most = sliding_window_view(padded, delay, axis=1).max(axis=-1)
    return np.where(ages[:, None] >= delay - 1, most, np.inf)
