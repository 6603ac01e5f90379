"""What a model can see: the smallest lasting change of each sensor that it raises an alarm for."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles
from somwatch.detection.limits.charts import Statistic
from somwatch.detection.limits.learning import chart_statistics
from somwatch.detection.normal.learning import Normal
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.series import ewma


def smallest_changes(normal: Normal, profile: Profile, healthy: Runs) -> Doubles:
    """(sensors,) in their own units: the offset that raises an alarm in half the stretches that it lasts.

    A sensor's expected value does not depend on its own, so an offset moves each of its charts in
    proportion. No search is needed. It is NaN for a sensor that raises no process alarm.
    """
    runs, limits, sensors = healthy[np.flatnonzero(healthy.judged)], normal.limits, len(profile.role)
    runs = Runs(runs.scaled, runs.tolerance, runs.reason, np.arange(len(runs)) == 0)
    residuals = runs.residuals(normal.gaussian, normal.models)
    statistics = chart_statistics(limits, runs, residuals)[:, :, :sensors]
    stretches = np.array_split(np.arange(len(runs)), max(len(runs) // p.LASTING_ROWS, 1))
    starts = np.isin(np.arange(len(runs)), [rows[0] for rows in stretches])
    present, deviation = np.isfinite(runs.tolerance), residuals.local.deviation
    deviation *= np.maximum(limits.held_out / np.median(deviation, axis=0), 1)  # later readings fit less well

    needed = np.full((2, len(runs), sensors), np.inf)  # upward and downward, to be past a limit at each row
    for chart in np.flatnonzero(limits.statistic < Statistic.SQUARE):
        gain = present / (1 if limits.statistic[chart] == Statistic.LEVEL else deviation)
        response = ewma(gain, starts, limits.span[chart], settled=True) + 1e-12
        room = normal.margin * limits.width[chart, :sensors] - np.multiply.outer(
            [1, -1], statistics[:, chart]
        )
        needed = np.minimum(needed, np.maximum(room, 0) / response)
    delay = min(p.ON_DELAY_ROWS, len(runs))
    enough = [
        sliding_window_view(needed[:, rows], delay, axis=1).max(axis=-1).min(axis=1) for rows in stretches
    ]
    shares = np.repeat([present[rows].mean(axis=0) for rows in stretches], 2, axis=0)
    counted = np.where(2 * shares >= shares.max(axis=0), np.concatenate(enough), np.nan)  # not its outages
    return np.where(profile.watched, np.nanmedian(counted, axis=0) * profile.scale, np.nan)
