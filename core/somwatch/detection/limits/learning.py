"""Control limits, from residuals of time that each fit did not see."""

from statistics import NormalDist
from typing import Any

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles
from somwatch.detection.limits.charts import NO_LIMIT, ControlLimits, Statistic, alike
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.series import independent_samples


def familiar_range(profile: Profile) -> Singles:
    ends = (np.array([profile.low, profile.high]) - profile.centre) / profile.scale
    return np.where(profile.judged & ~profile.watched, ends, [[-NO_LIMIT], [NO_LIMIT]]).astype(np.float32)


def chart_statistics(limits: ControlLimits, runs: Runs, residuals: Residuals) -> Singles:
    """(rows, charts, columns): the statistics, as they would run with no limit."""
    trace = np.zeros((len(runs), *limits.centre.shape), dtype=np.float32)
    width, shewhart = np.full_like(limits.width, NO_LIMIT), np.full_like(limits.shewhart, NO_LIMIT)
    runs.scores(limits._replace(width=width, shewhart=shewhart), residuals, trace)
    return trace


def learn_limits(
    profile: Profile, runs: Runs, residuals: Residuals, gaussian: Gaussian, wander: Doubles
) -> ControlLimits:
    """Each chart's limit: a multiple of its held-out spread, wider where that was sampled less."""
    sensors, warm = len(wander), residuals.temporal.complete
    charts = [(Statistic[name], span) for name, spans in p.CHART_SPANS.items() for span in spans]
    usual_charts = len(charts)
    charts += [(Statistic.STUDENTIZED, span) for span in _slower_spans(residuals, profile.watched)]
    kinds, spans = np.array(charts, dtype=np.float64).T.copy()
    centres = np.outer(kinds >= Statistic.SQUARE, np.ones(max(sensors, 2))).astype(np.float32)
    widths, ones = np.ones_like(centres), np.ones(sensors, dtype=np.float32)
    held_out = np.median(residuals.local.deviation[warm], axis=0)
    limits = ControlLimits(
        kinds.astype(np.int32),
        spans,
        centres,
        widths,
        ones,
        ones,
        held_out,
        familiar_range(profile),
        alike(1, sensors),
    )
    trace = chart_statistics(limits, runs, residuals)

    # Deviations of each statistic for one deviation of a sensor's level.
    per_static = 1 / held_out
    gain: dict[Statistic, Any] = {
        Statistic.LEVEL: 1.0,
        Statistic.RESIDUAL: per_static,
        Statistic.STUDENTIZED: per_static,
    }
    for chart, (kind, span) in enumerate(charts):
        columns = slice(2 if kind == Statistic.T2 else sensors)
        series = trace[warm, chart, columns]
        multiple, allowance = p.CHART_WIDTHS[kind.name], p.CHART_ALLOWANCES[kind.name]
        unseen = p.UNSEEN_WANDER * wander * gain.get(kind, 1 / gaussian.dynamic_deviation)
        if kind == Statistic.STUDENTIZED:
            usual = np.quantile(np.abs(series), p.BULK, axis=0) / NormalDist().inv_cdf((1 + p.BULK) / 2)
            deviation = np.maximum(usual, p.TAIL_WEIGHT * _spread(series))
            deviation = np.maximum(deviation, span**-0.5) * (sensors / 10) ** p.MANY_SENSORS
            deviation *= span_allowance(span, len(series))
            unseen = np.hypot(p.STUDENTIZED_WANDER * unseen, p.LEAST_CHANGE * per_static)
        elif kind < Statistic.SQUARE:
            deviation = np.maximum(_spread(series), span**-0.5)
        else:
            centres[chart, columns] = centre = np.maximum(np.median(series, axis=0), 0.9)
            least = centre * np.sqrt(0.5 / span / (sensors if kind == Statistic.T2 else 1))
            deviation = np.maximum(
                (_extreme(series) - centre) / NormalDist().inv_cdf(1 - _tail(series)), least
            )
        width = multiple * deviation * (1 + allowance / independent_samples(series))
        if kind == Statistic.T2:
            widths[chart, columns] = width * np.median(profile.limit_scale[profile.watched])
        else:
            widths[chart, columns] = np.minimum(np.hypot(width, unseen) * profile.limit_scale, NO_LIMIT)
    static, dynamic = (
        np.maximum(_spread(each[warm]), 1) for each in (residuals.local.static, residuals.temporal.dynamic)
    )
    shewhart = (
        np.hypot(p.SHEWHART_WIDTH * static, p.SHEWHART_WANDER * wander * per_static) * profile.limit_scale
    )
    kept = list(range(usual_charts))
    for chart in range(usual_charts, len(charts)):  # the studentized charts come last, quickest first
        if np.median((widths[chart] / widths[kept[-1]])[:sensors][profile.watched]) < p.SLOWER_GAIN:
            kept.append(chart)
    return limits._replace(
        statistic=limits.statistic[kept],
        span=spans[kept],
        centre=centres[kept],
        width=widths[kept],
        shewhart=np.minimum(shewhart, NO_LIMIT).astype(np.float32),
        static_scale=np.minimum(dynamic / static, 1).astype(np.float32),
    )


def _slower_spans(residuals: Residuals, watched: Flags) -> list[int]:
    """For a history sampled faster than its residuals move: up to the usual count of independent samples."""
    series = residuals.local.studentized[residuals.temporal.complete][:, watched]
    rows_each, slowest = (
        np.median(len(series) / independent_samples(series)),
        p.CHART_SPANS["STUDENTIZED"][-1],
    )
    most = min(rows_each, len(series) / p.SPANS_SEEN / slowest)
    return [slowest * 2**doublings for doublings in range(1, int(np.log2(max(most, 1))) + 1)]


def span_allowance(span: float, rows: int) -> float:
    """Widens a limit on a long average. In a history of few spans, held-out time is not truly held out."""
    return 1 + (p.SPANS_SEEN * span / rows) ** 2


def _tail(series: Singles) -> float:
    """The smallest share of a series that is more than a few of its rows."""
    return max(5 / len(series), p.TAIL)


def _extreme(series: Singles) -> Doubles:
    """The tail quantile, but no more than the second-worst block bears out: one upset sets no limit."""
    level = 1 - _tail(series)
    blocks = np.sort(
        [np.quantile(block, level, axis=0) for block in np.array_split(series, p.BLOCKS)], axis=0
    )
    return np.asarray(np.minimum(np.quantile(series, level, axis=0), p.ONE_BLOCK * blocks[-2]))


def _spread(series: Singles) -> Doubles:
    """The deviation about zero, or that of a Gaussian with the same tail if that is larger."""
    from_tail = _extreme(np.abs(series)) / NormalDist().inv_cdf(1 - _tail(series) / 2)
    return np.asarray(np.maximum(np.sqrt(np.mean(series**2, axis=0, dtype=np.float64)), from_tail))


def widen_limits(
    limits: ControlLimits, units: int, runs: Runs, held_out: Residuals, telling: Flags
) -> ControlLimits:
    """Widen the limits near each unit until its own `telling` readings stay well within them.

    Limits for the history as a whole would not suit a mode that it seldom visits, or one that is taught.
    """
    sensors = len(limits.shewhart)
    by_unit = np.concatenate([limits.by_unit, alike(units - len(limits.by_unit), sensors)])
    if not telling.any():
        return limits._replace(by_unit=by_unit)
    needed = np.abs(chart_statistics(limits._replace(by_unit=alike(1, sensors)), runs, held_out))
    needed /= limits.centre + p.WELL_WITHIN * limits.width
    single = np.abs(held_out.local.static) / (p.WELL_WITHIN * limits.shewhart)
    for unit in np.unique(held_out.local.unit[telling]):
        rows, own = telling & (held_out.local.unit == unit), by_unit[unit]
        np.maximum.at(own, limits.statistic, np.quantile(needed[rows], p.UNIT_QUANTILE, axis=0))
        residual = own[Statistic.RESIDUAL, :sensors]
        np.maximum(residual, np.quantile(single[rows], p.UNIT_QUANTILE, axis=0), out=residual)
    return limits._replace(by_unit=by_unit)
