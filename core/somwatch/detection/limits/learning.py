"""Control limits, from residuals of time that each fit did not see."""

from statistics import NormalDist

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Singles
from somwatch.detection.limits.charts import ControlLimits, Statistic
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.offline import Runs
from somwatch.detection.series import independent_samples


def open_limits(sensors: int) -> ControlLimits:
    """The charts, with limits that nothing reaches."""
    charts = [(Statistic[name], span) for name, spans in p.CHART_SPANS.items() for span in spans]
    statistic, span = np.array(charts, dtype=np.float64).T.copy()
    centre = np.zeros((len(charts), max(sensors, 2)), dtype=np.float32)
    centre[statistic >= Statistic.SQUARE] = 1
    ones = np.ones(sensors, dtype=np.float32)
    return ControlLimits(statistic.astype(np.int32), span, centre, np.full_like(centre, 1e15), ones, ones)


def chart_statistics(limits: ControlLimits, runs: Runs, residuals: Residuals) -> Singles:
    """(rows, charts, columns): the statistics, as they would run with no limit."""
    trace = np.zeros((len(runs), *limits.centre.shape), dtype=np.float32)
    runs.scores(limits._replace(width=np.full_like(limits.width, 1e15)), residuals, trace)
    return trace


def learn_limits(
    runs: Runs, residuals: Residuals, gaussian: Gaussian, wander: Doubles, noise: Doubles
) -> ControlLimits:
    """Each chart's limit: a multiple of its held-out spread, wider where that was sampled less."""
    sensors, warm = len(wander), residuals.complete
    tail = max(5 / warm.sum(), 0.002)

    def extreme(series: Singles) -> Doubles:
        """The tail quantile, but no more than the second-worst block bears out: one upset sets no limit."""
        blocks = [np.quantile(block, 1 - tail, axis=0) for block in np.array_split(series, p.BLOCKS)]
        return np.asarray(
            np.minimum(np.quantile(series, 1 - tail, axis=0), p.UPSET * np.sort(blocks, axis=0)[-2])
        )

    def spread(series: Singles) -> Doubles:
        """The deviation about zero, or that of a Gaussian with the same tail if that is larger."""
        from_tail = extreme(np.abs(series)) / NormalDist().inv_cdf(1 - tail / 2)
        return np.asarray(np.maximum(np.sqrt(np.mean(series**2, axis=0, dtype=np.float64)), from_tail))

    unseen = {Statistic.RESIDUAL: wander / gaussian.static_deviation, Statistic.LEVEL: wander}
    limits = open_limits(sensors)
    trace = chart_statistics(limits, runs, residuals)
    centres, widths = np.zeros_like(limits.centre), np.ones_like(limits.width)
    for chart, (kind, span) in enumerate(zip(map(Statistic, limits.statistic), limits.span, strict=True)):
        columns = 2 if kind == Statistic.T2 else sensors
        series = trace[warm, chart, :columns]
        samples, multiple = independent_samples(series), p.CHART_WIDTHS[kind.name]
        if kind < Statistic.SQUARE:
            least = np.sqrt((1 + noise * (kind == Statistic.LEVEL)) / span)
            deviation = np.hypot(np.maximum(spread(series), least), 0.5 * unseen[kind])
            widths[chart, :columns] = multiple * deviation * (1 + p.MEAN_ALLOWANCE / samples)
            continue
        centre = np.maximum(np.median(series, axis=0), 0.9)
        deviation = (extreme(series) - centre) / NormalDist().inv_cdf(1 - tail)
        deviation = np.maximum(
            deviation, centre * np.sqrt(0.5 / span / (sensors if kind == Statistic.T2 else 1))
        )
        width = multiple * deviation * (1 + p.SQUARE_ALLOWANCE / samples)
        if kind != Statistic.T2:
            width = np.hypot(width, 0.5 * p.CHART_WIDTHS["RESIDUAL"] * wander / gaussian.dynamic_deviation)
        centres[chart, :columns], widths[chart, :columns] = centre, width
    static, dynamic = (np.maximum(spread(each[warm]), 1) for each in (residuals.static, residuals.dynamic))
    shewhart = p.SHEWHART_WIDTH * np.hypot(static, 0.5 * unseen[Statistic.RESIDUAL])
    return limits._replace(
        centre=centres,
        width=widths,
        shewhart=shewhart.astype(np.float32),
        static_scale=np.minimum(dynamic / static, 1).astype(np.float32),
    )


def widen_limits(limits: ControlLimits, episode: Runs, residuals: Residuals) -> ControlLimits:
    """Limits that an episode stays within."""
    seen = np.abs(chart_statistics(limits, episode, residuals)[episode.judged])
    shewhart = p.TAUGHT_NORMAL_MARGIN * np.quantile(np.abs(residuals.static), 0.99, axis=0)
    width = p.TAUGHT_NORMAL_MARGIN * (np.quantile(seen, 0.99, axis=0) - limits.centre)
    return limits._replace(
        width=np.maximum(limits.width, width).astype(np.float32),
        shewhart=np.maximum(limits.shewhart, shewhart).astype(np.float32),
    )
