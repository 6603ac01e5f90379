"""Drift: which fault an asset is on the way to, how far along it is, and the countdown."""

from typing import NamedTuple

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots, filled
from somwatch.detection.diagnosis.features import LOUDER, Features, Spans
from somwatch.detection.intrinsics import product, scratch
from somwatch.detection.limits.charts import Scores
from somwatch.detection.prognosis.forecast import Growth, forecast
from somwatch.detection.prognosis.trend import extend_trend, rise_of, trend_of
from somwatch.detection.sensors.validation import Validated
from somwatch.detection.state import DriftAt, TrendAt, line_of, state_of
from somwatch.detection.verdicts import NO_FAULT
from somwatch.som.compiled import kernel, routine

LAPSED = -1.0  # the arrival of a drift that had a forecast and has none now


class Paths(NamedTuple):
    """The path to each fault, in scaled readings. The matrices are `padded`, and take [position, 1]."""

    direction: Singles  # (sensors + 1, faults) to progress; zero for a fault with no steady offset
    heading: Singles  # (sensors + 1, 2 * faults) to whitened distance along the path, and along its start
    allowance: Doubles  # (2 * faults,) by which that distance is divided, for what the history has not seen
    whitener: Singles  # (sensors + 1, sensors) to whitened departure from normal
    noise: Doubles  # (faults,) deviation of the averaged progress in normal operation; 0 without a path
    cone: Doubles  # (faults,) the squared tangent of the angle by which a position may miss the path
    fleet: Doubles  # (2 * faults + 1,) the variance of baselines along each heading, and whitened in all


class Drift(NamedTuple):
    fault: Codes
    progress: Doubles
    eta: Doubles  # (3, rows) seconds: the estimate, and the low and high ends of its range
    arrived: Flags  # the drift has become its fault

    @classmethod
    def new(cls, rows: int) -> "Drift":
        fault = filled(rows, NO_FAULT, np.int32)
        return cls(fault, filled(rows, np.nan), filled((3, rows), np.nan), np.zeros(rows, np.bool_))


@routine
def _astray(
    paths: Paths, position: Singles, departure: Singles, along: Singles, heading: int
) -> tuple[float, float]:
    """The squared whitened distance from a heading, and the most that its cone allows that far along."""
    product(position, paths.whitener, departure)
    far, total = (along[heading] * paths.allowance[heading]) ** 2, 0.0
    for j in range(len(position) - 1):
        total += departure[j] * departure[j]
    return total - far, paths.cone[heading // 2] * far


@routine
def _recognise(
    paths: Paths,
    position: Singles,
    recent: Doubles,
    along: Singles,
    departure: Singles,
    noise: float,
    unknown_baseline: bool,
    followed: int,
    wearing: int,
    faint: bool,
) -> int:
    """The fault whose path the position is clearly on, or else the `wearing` one unless it is off that."""
    sensors = len(position) - 1
    product(position, paths.heading, along)
    best = 0
    for other in range(2 * len(paths.noise)):
        nearer = along[other] * paths.allowance[other] > along[best] * paths.allowance[best]
        best = other if nearer else best
    ease = p.PATH_DEADBAND if best // 2 == followed or faint else 1.0
    chance = (sensors + 5) * noise + unknown_baseline * p.FLEET_DEVIATIONS * paths.fleet[-1]
    clear = p.CLEARLY_ALONG**2 * noise + unknown_baseline * p.FLEET_DEVIATIONS**2 * paths.fleet[best]
    if along[best] > 0 and along[best] ** 2 > ease * clear:
        still = np.float64(paths.heading[sensors, best])  # or the average only remembers a past fault
        for j in range(sensors):
            still += recent[j] * paths.heading[j, best]
        astray, cone = _astray(paths, position, departure, along, best)
        if ease * astray < cone + chance and still > 0.5 * ease * along[best]:
            return best // 2
    if wearing >= 0:
        astray, cone = _astray(paths, position, departure, along, 2 * wearing)
        if astray < cone + p.WEAR_ASTRAY * chance:
            return wearing
    return NO_FAULT


@routine
def _wearing(state: Doubles, at: TrendAt, growth: Growth, before: int) -> int:
    """Of the faults that a fleet has worn into, the one whose progress has risen most since its own start."""
    wearing, most, room = NO_FAULT, 1.0, scratch((3, p.TREND_BLOCKS), np.float64)
    for fault in range(len(growth.lead_ups)):
        if growth.lead_ups[fault] >= p.ENOUGH_LEAD_UPS:
            rise = rise_of(
                trend_of(state, at, fault, len(growth.lead_ups), growth.noise[fault], -np.inf, room)
            )
            share = rise / (p.CLEAR_RISE * (p.PATH_DEADBAND if fault == before else 1))
            wearing, most = (fault, share) if share > most else (wearing, most)
    return wearing


@routine
def _forecast_again(
    state: Doubles, at: DriftAt, trends: Doubles, trend_at: TrendAt, growth: Growth, period: float, own: bool
) -> None:
    fault, now = int(state[at.fault]) - 1, trends[trend_at.clock]
    room = scratch((3, p.TREND_BLOCKS), np.float64)
    trend = trend_of(
        trends, trend_at, fault, len(growth.lead_ups), growth.noise[fault], state[at.since], room
    )
    left, spread = np.nan, 0.0
    if rise_of(trend) > p.SIGNIFICANT:
        from_new = (
            len(trend.times) == trends[trend_at.blocks]
            and growth.lead_ups[fault] >= p.ENOUGH_LEAD_UPS
            and not own
        )
        start_spread = growth.start_spread[fault] if from_new else 1.0
        left, spread, stalled_for = forecast(trend, growth, fault, max(start_spread, 1e-3), period)
        if stalled_for:  # forget the old rise and its tail, so that a new one is judged by itself
            state[at.since] = now - stalled_for / 2
    sure = left > 0 and (spread < p.WIDEST_FORECAST or left < p.SUDDEN_ROWS * period)
    state[at.arrival], state[at.spread] = (
        (now + left, spread) if sure else (LAPSED * (state[at.arrival] != 0), 0)
    )
    state[at.forecast_due] = now + (p.FORECAST_LASTS * left if sure else 0)


@kernel
def follow_drift(
    paths: Paths,
    growth: Growth,
    spans: Spans,
    period: float,
    states: Doubles,
    at: DriftAt,
    trend_at: TrendAt,
    slots: Slots,
    readings: Singles,
    valid: Validated,
    scores: Scores,
    features: Features,
    starts: Flags,
    elapsed: Doubles,
    periods: Doubles,
    named: Codes,
    drift: Drift,
) -> None:
    """The fault that each row approaches: the one `named`, or else one whose path it is clearly on."""
    (rows, sensors), faults = readings.shape, len(paths.noise)
    position, spare = scratch(sensors + 1, np.float32), scratch(at.part[1], np.float64)
    position[sensors] = 1
    along = scratch(paths.heading.shape[1], np.float32)
    departure = scratch(paths.whitener.shape[1], np.float32)
    for row in range(rows if faults else 0):
        if features.ages[row] == 0:
            continue
        [state] = state_of(states, slots, row, at.part, spare)
        trends = states[line_of(slots[row]), trend_at.part[0] :]
        completed, own = False, valid.baseline_rows[row] > 0
        # Newest first, a recovery looks like a rise, so such readings give no trend and no countdown.
        onward = slots[row] >= 0 and periods[row] >= 0
        if onward:
            for j in range(sensors):
                position[j] = readings[row, j]
            product(position, paths.direction, along)
            seconds = period if starts[row] else elapsed[row] - trends[trend_at.elapsed]
            completed = extend_trend(trends, trend_at, seconds, along, faults)
        if slots[row] >= 0:
            trends[trend_at.elapsed] = elapsed[row]
        if completed:
            state[at.wearing] = _wearing(trends, trend_at, growth, int(state[at.wearing]) - 1) + 1

        recent, average = state[at.fast :], state[at.slow :]
        followed = int(state[at.fault]) - 1 if state[at.idle] <= p.OFF_DELAY_ROWS else NO_FAULT
        state[at.age] = 1 if starts[row] and followed < 0 else state[at.age] + 1
        fast = max(2 / (spans.progress + 1), 1 / features.ages[row])
        slow = max(2 / (spans.path + 1), 1 / state[at.age])
        for j in range(sensors):
            recent[j] += fast * (readings[row, j] - recent[j])
            average[j] += slow * (readings[row, j] - average[j])
            position[j] = average[j]
        fault, faint = named[row], 1 < scores.score[row] < p.PLAIN_SCORE
        if valid.standstill[row] == 0 and (
            fault < 0 or (paths.noise[fault] == 0 and (followed >= 0 or faint))
        ):
            noise = slow * (spans.path + 1) / 2 * scores.looseness[row] ** 2  # a younger average is noisier
            wearing = int(state[at.wearing]) - 1
            seen = _recognise(
                paths, position, recent, along, departure, noise, not own, followed, wearing, faint
            )
            if (
                seen >= 0
                and not features.unlike[row, seen] & LOUDER
                and (fault < 0 or seen == followed or faint)
            ):
                fault = seen
        if fault < 0 or paths.noise[fault] == 0:
            state[at.idle] += 1
            continue

        if fault != followed:
            state[at.fault], completed = fault + 1, onward
            state[at.arrival] = state[at.forecast_due] = state[at.arrived] = state[at.since] = 0
        state[at.idle] = 0
        progress = np.float64(paths.direction[sensors, fault])
        for j in range(sensors):
            progress += recent[j] * paths.direction[j, fault]
        if completed and not state[at.arrived] and trends[trend_at.clock] >= state[at.forecast_due]:
            _forecast_again(state, at, trends, trend_at, growth, period, own)
        left = state[at.arrival] - trends[trend_at.clock]
        overrun = progress > 1 + p.SIGNIFICANT * np.hypot(paths.noise[fault], growth.end_spread[fault])
        if state[at.arrived]:
            state[at.arrived], state[at.since] = progress > p.RECOVERED, trends[trend_at.clock]
        elif overrun or (
            progress >= (1.0 if state[at.arrival] == LAPSED else p.NEARLY_THERE) and not left > 0
        ):
            state[at.arrived], state[at.arrival] = 1, LAPSED * (state[at.arrival] != 0)
        elif left > 0:
            drift.eta[0, row] = left
            drift.eta[1, row] = left * np.exp(-p.EARLY_DEVIATIONS * state[at.spread])
            drift.eta[2, row] = left * np.exp(p.LATE_DEVIATIONS * state[at.spread])
        sudden = state[at.arrived] > 0 and state[at.arrival] == 0
        testable = scores.score[row] >= p.PLAIN_SCORE and features.ages[row] > spans.fit
        if sudden and testable and fault != named[row]:
            continue  # a cone is wide enough for a look-alike, so the fault's own Gaussian decides
        drift.fault[row], drift.progress[row], drift.arrived[row] = (
            fault,
            max(progress, 0.0),
            state[at.arrived] > 0,
        )
