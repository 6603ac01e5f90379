"""Trials of a model's sight: add a change to a quiet stretch of healthy readings, and see if it alarms.

Each trial starts from the state that the detector had there in the backtest.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somwatch.alarms.alarm import PROCESS_KINDS, Kind
from somwatch.alarms.replay import replay_events
from somwatch.detection.history import asset_of, spread_evenly
from somwatch.detection.matching import align
from somwatch.detection.model import BATCH_CELLS, Model
from somwatch.detection.parameters import LASTING_ROWS
from somwatch.detection.verdicts import Verdicts
from somwatch.recordings.recording import Recording
from somwatch.reports.baseline import PcaMonitor
from somwatch.reports.changes import CHANGES, Floats, Variation
from somwatch.reports.episodes import Indices
from somwatch.reports.results import AddedChanges, SensorTrials, Tally

MOST_TRIALS = 1000
MOST_CELLS = 25_000_000  # values judged in all trials together, which bounds the time of a wide model
TRIES = 2, 20  # of each change on each sensor: the least, for which sensors are left out, and the most
SHORTEST_ROWS = 50  # twice the on-delay; a shorter stretch would test little but that
FASTEST_FEED = 20  # times the model's rate; stretches of a faster one grow no longer
SAMPLE_CELLS = 2_000_000  # values from which the usual variation is taken
EARLY_ROWS = 40  # within which a plain change has outlasted the on-delay
SEED = 0


@dataclass(frozen=True)
class Ground:
    """One asset of one recording, and where in it changes can be tried."""

    readings: Recording
    healthy: Indices  # the rows that were judged and labelled normal
    quiet: list[Indices]  # the same, in runs that no process alarm, event or margin interrupts
    period_s: float  # 0 without times


class _QuietStretch(NamedTuple):
    ground: int
    rows: Indices


class _Trial(NamedTuple):
    sensor: int
    change: str
    sign: int


class _Outcome(NamedTuple):
    trial: _Trial
    delay_rows: int | None  # None if it was missed
    delay_s: float | None
    baseline_caught: bool


def try_changes(model: Model, baseline: PcaMonitor, grounds: Sequence[Ground]) -> AddedChanges | None:
    """None if no quiet stretch is long enough, or no watched sensor varies in the readings."""
    period_s = median(ground.period_s for ground in grounds)
    faster = round((model.period_s or 0) / period_s) if period_s else 1
    lasting = LASTING_ROWS * min(max(faster, 1), FASTEST_FEED)
    rows = min(lasting, max((len(run) for ground in grounds for run in ground.quiet), default=0))
    if rows < SHORTEST_ROWS:
        return None
    # A switch has no small changes: any offset gives a value that it cannot have.
    movable = model.basis.profile.watched & ~np.fromiter(model.switches.values(), np.bool_)
    variation = Variation.of(_samples(model, grounds), movable)
    sensors = np.flatnonzero(movable & (variation.usual > 0))
    stretches = _stretches(grounds, rows)
    plan = _plan(sensors, len(stretches), min(MOST_TRIALS, MOST_CELLS // (rows * len(model.sensors))))

    outcomes: list[_Outcome] = []
    for number, own in groupby(sorted(plan), key=lambda index: stretches[index].ground):
        replay = _Rerun(model, baseline, variation, grounds[number])
        for index in own:
            outcomes += replay.try_on(stretches[index].rows, plan[index])
    if not outcomes:
        return None
    outcomes.sort(key=lambda each: each.trial)
    totals = _tallies(outcomes)
    tried = {
        model.sensors[sensor]: SensorTrials(float(f"{variation.usual[sensor]:.3g}"), _tallies(list(found)))
        for sensor, found in groupby(outcomes, key=lambda each: each.trial.sensor)
    }

    def mostly_missed(change: str) -> tuple[str, ...]:
        return tuple(sensor for sensor, trials in tried.items() if trials.changes[change].share < 0.5)

    return AddedChanges(
        rows=rows,
        lasts_s=rows * period_s or None,
        stretches=len(plan),
        totals=totals,
        sensors=tried,
        blind=mostly_missed("large_step"),
        overstated=mostly_missed("twice_stated") if rows == lasting else (),
        stated_holds=totals["above_stated"].share >= 0.5 if rows == lasting else None,
    )


def _samples(model: Model, grounds: Sequence[Ground]) -> Iterator[Floats]:
    """Each asset's healthy readings, thinned evenly."""
    step = sum(len(ground.healthy) for ground in grounds) * len(model.sensors) // SAMPLE_CELLS + 1
    by_asset = defaultdict(list)
    for ground in grounds:
        if len(ground.healthy):
            sample = Recording(ground.readings.sensors, ground.readings.values[ground.healthy[::step]])
            by_asset[asset_of(ground.readings)].append(align(sample, model.sensors).values)
    return map(np.concatenate, by_asset.values())


def _stretches(grounds: Sequence[Ground], rows: int) -> list[_QuietStretch]:
    """Stretches that do not overlap, spread evenly over all that there are, in order."""
    found = [
        _QuietStretch(number, run[start : start + rows])
        for number, ground in enumerate(grounds)
        for run in ground.quiet
        for start in range(len(run) % rows, len(run), rows)  # the spare rows first, as a warm-up
    ]
    return [found[k] for k in spread_evenly(len(found), TRIES[1])]


def _plan(sensors: Indices, stretches: int, most: int) -> dict[int, list[_Trial]]:
    """By stretch, its trials. A sensor's changes all meet the same stretches, as often up as down."""
    random, plan = np.random.default_rng(SEED), defaultdict(list)
    affordable = most // (len(CHANGES) * max(len(sensors), 1)) // 2 * 2
    tries = min(max(affordable, TRIES[0]), TRIES[1], 2 * stretches)
    for sensor in random.permutation(sensors)[: max(most // (len(CHANGES) * tries), 1)].tolist():
        order = random.permutation(stretches).tolist()
        for turn, change in product(range(tries), CHANGES):
            # The first turns go up and the rest down, so no stretch comes twice with one sign.
            plan[order[turn % stretches]].append(_Trial(sensor, change, 1 if 2 * turn < tries else -1))
    return plan


class _Rerun:
    """One asset's readings again, pausing at each stretch. They must be given in order."""

    def __init__(self, model: Model, baseline: PcaMonitor, variation: Variation, ground: Ground) -> None:
        readings, self._period_s = ground.readings, ground.period_s
        self._model, self._baseline, self._variation = model, baseline, variation
        self._values = align(readings, model.sensors).values
        self._times = np.full(len(readings), np.nan) if readings.times is None else readings.times
        self._state, self._row = model.new_states(1), 0
        model.give_baseline(self._state[0], asset_of(readings))

    def try_on(self, rows: Indices, trials: Sequence[_Trial]) -> Iterator[_Outcome]:
        self._advance_to(int(rows[0]))
        times, values = self._times[rows], self._values[rows]
        unchanged = self._judge(self._state.copy(), times, values)
        standing = set(_raised(unchanged))
        if any(kind in PROCESS_KINDS for kind, _ in standing):  # quiet only with the stops between its rows
            return
        baseline_quiet = ~self._baseline_alarms(values)
        readable = np.any(np.isfinite(values), axis=0) & ~np.any(unchanged.failed, axis=0)
        stated = list(self._model.smallest_change.values())
        for trial in (trial for trial in trials if readable[trial.sensor]):
            change, size = CHANGES[trial.change], stated[trial.sensor] or 0
            changed = values + trial.sign * self._variation.offsets(change, trial.sensor, size, len(rows))
            row = self._first_alarm(times, changed, standing)
            # Running time, as the change's length is: a gap or a stop within the stretch does not count.
            delay_s = row * self._period_s if row is not None and self._period_s else None
            yield _Outcome(trial, row, delay_s, bool((self._baseline_alarms(changed) & baseline_quiet).any()))

    def _advance_to(self, row: int) -> None:
        step = BATCH_CELLS // len(self._model.sensors)  # so that the verdicts, which nobody reads, stay small
        for start in range(self._row, row, step):
            part = slice(start, min(start + step, row))
            slots = np.zeros(part.stop - start, np.int64)
            self._model.advance(self._state, slots, self._times[part], self._values[part])
        self._row = row

    def _first_alarm(self, times: Floats, values: Floats, standing: set[tuple[Kind, int]]) -> int | None:
        """The row of the first that is not `standing`. Most come early, and the rest is then not judged."""
        state, parts = self._state.copy(), []
        for rows in (slice(EARLY_ROWS), slice(EARLY_ROWS, None))[: 1 + (len(times) > EARLY_ROWS)]:
            parts.append(self._judge(state, times[rows], values[rows]))
            if parts[-1].alarms.any() or parts[-1].past_alarm.any():
                raised = _raised(Verdicts.join(parts) if parts[1:] else parts[0])
                if new := next((alarm for alarm in raised if alarm not in standing), None):
                    return new[1]
        return None

    def _judge(self, state: Floats, times: Floats, values: Floats) -> Verdicts:
        return self._model.advance(state, np.zeros(len(times), np.int64), times, values)

    def _baseline_alarms(self, values: Floats) -> NDArray[np.bool_]:
        return self._baseline.alarms(values, np.ones(len(values), np.bool_))


def _raised(verdicts: Verdicts) -> Iterator[tuple[Kind, int]]:
    return ((event.alarm.kind, row) for row, event in replay_events(verdicts) if event.action == "raised")


def _tallies(outcomes: Sequence[_Outcome]) -> dict[str, Tally]:
    tallies = {}
    for change in CHANGES:
        own = [each for each in outcomes if each.trial.change == change]
        rows = [each.delay_rows for each in own if each.delay_rows is not None]
        seconds = [each.delay_s for each in own if each.delay_s is not None]
        tallies[change] = Tally(
            tried=len(own),
            caught=len(rows),
            median_delay_s=median(seconds) if seconds else None,
            median_delay_rows=round(median(rows)) if rows else None,
            baseline_caught=sum(each.baseline_caught for each in own),
        )
    return tallies
