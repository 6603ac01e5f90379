"""Replay history through the live detector, and hold its alarms against the labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from os import PathLike
from statistics import median

import numpy as np
from numpy.typing import NDArray

from somwatch import recordings
from somwatch.alarms.alarm import PROCESS_KINDS, Blame, Kind
from somwatch.alarms.replay import replay_alarms
from somwatch.detection.model import Model
from somwatch.detection.remarks import unwatched_warnings
from somwatch.detection.sensors.profile import Role
from somwatch.detection.verdicts import State, Verdicts
from somwatch.errors import InputError
from somwatch.recordings.events import events_for
from somwatch.recordings.labels import with_one_spelling
from somwatch.recordings.notes import counted, percent
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.reports import sight
from somwatch.reports.baseline import PcaMonitor
from somwatch.reports.coverage import CoverageTally
from somwatch.reports.episodes import Matching, by_asset, covering, match, runs, spans
from somwatch.reports.gaps import events_in_gaps, gap_warnings
from somwatch.reports.naming import most_blamed, standing_faults, standing_name
from somwatch.reports.results import (
    Backtest,
    Catch,
    EventResult,
    Excerpt,
    FalseAlarm,
    GapEvent,
    Place,
    SensorAlarm,
    Totals,
    Trace,
)
from somwatch.reports.trials import Ground, try_changes
from somwatch.reports.wording import WEEK_S
from somwatch.som.compiled import one_blas_thread

_CONTEXT_ROWS = 36  # the least that an excerpt shows before an alarm, so that normal can be seen


def backtest(
    model: Model,
    source: "recordings.Source",
    *,
    options: ReadOptions | None = None,
    events: "str | PathLike[str] | Iterable[recordings.Event] | None" = None,
    margin_s: float | None = None,
    sensors: Sequence[str] | None = None,
) -> Backtest:
    """Find out what `model` would have said had it been watching.

    Args:
        source: Whatever `somwatch.train` takes. Each recording and asset starts from a fresh state.
        events: An events file, or its events, to label the readings with. Without either these or
            labels, every reading counts as healthy.
        margin_s: Seconds around each of `events` that count neither way.
        sensors: Column names, when `source` is an array.
    """
    options = model.read_options(options)
    history = recordings.as_recordings(source, options, sensors=sensors)
    gaps, notes = list[GapEvent](), list[str]()
    if events is not None:
        logged, notes = events_for(history, events, options)
        history = recordings.label_recordings(history, logged, options, margin_s)
        gaps = events_in_gaps(history, logged, options)
    history = [recording for recording in with_one_spelling(history, model.faults) if len(recording)]
    if not history:
        raise InputError("There are no readings to backtest. Check the files and the time range.")
    # Counters are kept from the baseline, as from somwatch: their steady rise would be an unfair handicap.
    counters = model.basis.profile.role == Role.COUNTER
    replay = _Replay(model, PcaMonitor.fit(np.where(counters, np.nan, model.normal_sample)))
    replay.notes += notes
    for recording in history:
        replay.notes += recording.notes
        for asset, readings in by_asset(recording):
            names = [recording.name] if asset is None or len(history) > 1 else []
            replay.add(", ".join([*names, asset] if asset is not None else names), readings)
    return replay.result(options.timezone, gaps, labelled=any(r.labels is not None for r in history))


@dataclass
class _Record:
    """One detector's running totals."""

    catches: list[Catch] = field(default_factory=list)
    false_alarms: int = 0
    timed_false_alarms: int = 0
    healthy_rows_in_alarm: int = 0

    def add(self, trace: Trace, healthy: NDArray[np.bool_], alarms: list[slice]) -> Matching:
        matching = match(trace.events, healthy, alarms)
        outcomes = zip(trace.events, matching.caught_at, matching.masked, strict=True)
        self.catches += [_catch(trace, *outcome) for outcome in outcomes]
        self.false_alarms += len(matching.false_alarms)
        if trace.times is not None:
            self.timed_false_alarms += len(matching.false_alarms)
        self.healthy_rows_in_alarm += int(np.count_nonzero(healthy & covering(alarms, len(healthy))))
        return matching

    def totals(self, healthy_rows: int, healthy_s: float) -> Totals:
        from scipy.special import gammaincinv

        leads = [catch.lead_s for catch in self.catches if catch.lead_s is not None]
        weeks = healthy_s / WEEK_S
        at_most = float(gammaincinv(self.timed_false_alarms + 1, 0.95))  # the Poisson mean's upper bound
        return Totals(
            caught=sum(catch.caught for catch in self.catches),
            median_lead_s=median(leads) if leads else None,
            false_alarms=self.false_alarms,
            false_alarms_per_week=self.timed_false_alarms / weeks if weeks else None,
            false_alarms_per_week_at_most=at_most / weeks if weeks else None,
            healthy_share_in_alarm=self.healthy_rows_in_alarm / healthy_rows if healthy_rows else None,
        )


class _Replay:
    """Gathers results one asset at a time, so that only one asset's full verdicts are ever in memory."""

    def __init__(self, model: Model, baseline: PcaMonitor) -> None:
        self.model, self.baseline = model, baseline
        self.own_record, self.baseline_record = _Record(), _Record()
        self.traces: list[Trace] = []
        self.events: list[EventResult] = []
        self.false_alarms: list[FalseAlarm] = []
        self.sensor_alarms: list[SensorAlarm] = []
        self.confusion: dict[str, Counter[str]] = {}
        self.coverage = CoverageTally()
        self.grounds: list[Ground] = []
        self.notes: list[str] = []
        self.judged_rows = self.healthy_rows = self.past_rows = 0
        self.healthy_s = 0.0

    def add(self, source: str, readings: Recording) -> None:
        labels = readings.labels
        assert labels is not None
        verdicts = self.model.score(readings)
        judged = verdicts.state < State.STOPPED
        healthy = judged & (labels == NORMAL)
        standing = standing_faults(verdicts)
        labelled = [rows for rows in runs(labels) if labels[rows.start]]
        trace = Trace(
            source=source,
            times=readings.times,
            score=verdicts.score,
            bmu=verdicts.bmu,
            conditions=verdicts.alarms,
            unfamiliar=judged & (verdicts.unfamiliar >= 0),
            baseline_alarm=self.baseline.alarms(verdicts.actual, judged),
            events=[rows for rows in labelled if labels[rows.start] != NORMAL],
        )
        alarms = replay_alarms(verdicts)
        process_alarms = [alarm.rows for alarm in alarms if alarm.kind in PROCESS_KINDS]
        matching = self.own_record.add(trace, healthy, process_alarms)
        self.baseline_record.add(trace, healthy, spans(trace.baseline_alarm))

        for rows in trace.events:
            self.events.append(self._event(trace, verdicts, rows, str(labels[rows.start])))
        for rows in matching.false_alarms:
            name, evidence = standing_name(verdicts, rows), self._evidence(trace, verdicts, rows, rows.start)
            self.false_alarms.append(FalseAlarm(source, *_ends(trace, rows), name, *evidence))
        for rows in (alarm.rows for alarm in alarms if alarm.kind is Kind.SENSOR):
            failed = tuple(compress(verdicts.sensors, np.any(verdicts.failed[rows], axis=0)))
            self.sensor_alarms.append(SensorAlarm(source, *_ends(trace, rows), failed))
        for rows in labelled:
            row_counts = self.confusion.setdefault(str(labels[rows.start]), Counter())
            for fault, number in zip(
                *np.unique(standing[rows][judged[rows]], return_counts=True), strict=True
            ):
                row_counts[verdicts.fault_name(fault) or NORMAL] += int(number)

        calm = spans((labels == NORMAL) & ~covering(process_alarms, len(labels)))
        quiet = [rows.start + np.flatnonzero(judged[rows]) for rows in calm]
        self.grounds.append(Ground(readings, np.flatnonzero(healthy), quiet, _period_s(readings.times)))
        self.coverage.add(verdicts, readings.assets)
        self.traces.append(trace)
        self.notes += verdicts.notes
        self.judged_rows += int(judged.sum())
        self.past_rows += int(verdicts.past.sum())
        self.healthy_rows += int(healthy.sum())
        self.healthy_s += int(healthy.sum()) * _period_s(readings.times)

    def result(self, timezone: str, gaps: Sequence[GapEvent], *, labelled: bool) -> Backtest:
        timed = [trace.times for trace in self.traces if trace.times is not None]
        times = np.concatenate(timed) if timed else np.empty(0)
        readings = sum(len(trace.score) for trace in self.traces)
        warnings = gap_warnings(gaps, timezone)
        if seen := _rows_within(times, self.model.summary.spans):
            warnings.append(
                f"{counted(seen, 'reading')} ({percent(seen / readings)}) overlap the training period. "
                "If the model learned from them, these figures flatter it: backtest on a later time."
            )
        if not labelled:
            warnings.append("No events or labels were given, so every alarm counts as false.")
        if 2 * self.judged_rows < readings:
            warnings.append(
                f"Only {percent(self.judged_rows / readings)} of the readings could be judged. "
                "The rest were stopped, repeated or without data."
            )
        if 2 * self.past_rows > readings:
            warnings.append("Most readings are from an earlier time than one before them. Sort them by time.")
        with one_blas_thread():
            added = try_changes(self.model, self.baseline, self.grounds)
        coverage = self.coverage.result()
        warnings += [
            *coverage.warnings(),
            *unwatched_warnings(self.model),
            *sight.warnings(added, len(self.events)),
        ]
        self.notes += coverage.notes()
        if not timed:
            self.notes.append("The readings have no times, so overlap with training cannot be checked.")
        return Backtest(
            model_digest=self.model.digest,
            first_time=float(times.min()) if timed else None,
            last_time=float(times.max()) if timed else None,
            readings=readings,
            judged_readings=self.judged_rows,
            healthy_s=self.healthy_s,
            somwatch=self.own_record.totals(self.healthy_rows, self.healthy_s),
            baseline=self.baseline_record.totals(self.healthy_rows, self.healthy_s),
            events=tuple(self.events),
            events_in_gaps=tuple(gaps),
            false_alarms=tuple(self.false_alarms),
            sensor_alarms=tuple(self.sensor_alarms),
            confusion={label: dict(row_counts) for label, row_counts in self.confusion.items()},
            smallest_change=dict(self.model.smallest_change),
            unwatched=self.model.unwatched,
            coverage=coverage,
            added_changes=added,
            warnings=tuple(warnings),
            notes=tuple(dict.fromkeys(self.notes)),
            timezone=timezone,
            model=self.model,
            traces=tuple(self.traces),
        )

    def _event(self, trace: Trace, verdicts: Verdicts, rows: slice, label: str) -> EventResult:
        index = len(self.events)
        catch = self.own_record.catches[index]
        taught = label in self.model.faults
        named = standing_name(verdicts, rows) if catch.caught else None
        first_row = min(rows.start, catch.raised.row) if catch.raised else rows.start
        blamed, excerpt = self._evidence(trace, verdicts, rows, first_row)
        start, end = _ends(trace, rows)
        return EventResult(
            source=trace.source,
            label=label,
            start=start,
            end=end,
            taught=taught,
            somwatch=catch,
            baseline=self.baseline_record.catches[index],
            named=named,
            named_right=named == (label if taught else "unknown"),
            blamed=blamed,
            excerpt=excerpt,
        )

    def _evidence(
        self, trace: Trace, verdicts: Verdicts, rows: slice, first_row: int
    ) -> tuple[tuple[Blame, ...], Excerpt]:
        """The blamed sensors, with their medians in `rows`, and their values from before `first_row`."""
        columns = most_blamed(verdicts, rows)
        blamed = []
        for column in columns:
            when = (verdicts.blamed[rows] == column).any(axis=1)
            actual, expected = (_median(v[rows, column][when]) for v in (verdicts.actual, verdicts.expected))
            sensor = verdicts.sensors[column]
            blamed.append(Blame(sensor, actual, expected, self.model.units.get(sensor, "")))
        context = max(_CONTEXT_ROWS, (rows.stop - first_row) // 2)
        shown = slice(max(0, first_row - context), min(len(verdicts), rows.stop + context))
        excerpt = Excerpt(trace, shown, verdicts.actual[shown, columns], verdicts.expected[shown, columns])
        return tuple(blamed), excerpt


def _place(trace: Trace, row: int) -> Place:
    return Place(row, None if trace.times is None else float(trace.times[row]))


def _ends(trace: Trace, rows: slice) -> tuple[Place, Place]:
    return _place(trace, rows.start), _place(trace, rows.stop - 1)


def _catch(trace: Trace, event: slice, row: int | None, masked: bool) -> Catch:
    if row is None:
        return Catch(caught=False, masked=masked, raised=None, lead_s=None, lead_rows=None)
    lead_s = None if trace.times is None else float(trace.times[event.start] - trace.times[row])
    return Catch(
        caught=True, masked=False, raised=_place(trace, row), lead_s=lead_s, lead_rows=event.start - row
    )


def _median(values: NDArray[np.float64]) -> float | None:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else None


def _period_s(times: NDArray[np.float64] | None) -> float:
    """The time that one reading stands for. A gap is not counted as healthy running."""
    steps = np.empty(0) if times is None else np.diff(times)
    return _median(steps[steps > 0]) or 0.0


def _rows_within(times: NDArray[np.float64], periods: Sequence[tuple[float, float]]) -> int:
    starts, ends = np.sort(np.reshape(periods, (-1, 2)), axis=0).T
    open_periods = np.searchsorted(starts, times, side="right") - np.searchsorted(ends, times, side="left")
    return int(np.count_nonzero(open_periods))
