"""Training a model from recordings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from somwatch import recordings as reading
from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles
from somwatch.detection.assembly import Basis, assemble
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.held_out import try_faults
from somwatch.detection.history import end_to_end, gather, label_of, time_spans
from somwatch.detection.model import Model
from somwatch.detection.normal.learning import FEWEST_ROWS, learn_normal
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import learn_profile
from somwatch.detection.settings import LIMIT_SCALES, Settings
from somwatch.detection.summary import FaultSummary, Summary
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.errors import InputError
from somwatch.recordings.notes import listed
from somwatch.recordings.recording import NORMAL
from somwatch.som.compiled import one_blas_thread

ROWS_PER_SENSOR = 20  # below this many normal rows for each sensor, the history counts as short


def train(
    source: "reading.Source",
    *,
    settings: Settings | Mapping[str, Any] | None = None,
    options: "reading.ReadOptions | None" = None,
    events: Any = None,
    sensors: Sequence[str] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Model:
    """Learn a plant's normal operation and its labelled faults. The same input gives the same model.

    Args:
        source: Files, folders, data frames, arrays or recordings; one or several.
        options: How to read them.
        events: A table of fault periods (a path, or a list of events) that labels the rows.
        sensors: The column names of an array.
        progress: Called with the name of each step, and the share of the work done before it.
    """
    settings = settings if isinstance(settings, Settings) else Settings.from_mapping(settings or {})
    report = progress or (lambda step, share: None)
    report("Reading", 0.0)
    recordings = reading.as_recordings(source, options, sensors=sensors)
    if events is not None:
        recordings = reading.label_recordings(recordings, events, options)
    history = gather(recordings, parse_condition(settings.run_condition), settings.startup_grace_s)
    if not history.normal:
        raise InputError("No row is normal. Label healthy rows 'normal', or add a recording without labels.")

    if history.rows[NORMAL] < FEWEST_ROWS:
        raise InputError(
            f"Training needs at least {FEWEST_ROWS} normal readings, and found {history.rows[NORMAL]}."
        )

    with one_blas_thread():
        report("Learning normal operation", 0.1)
        values, starts, _ = end_to_end(history.normal, len(history.sensors))
        faulty = [each for each in history.excerpts.examples if label_of(each) != NORMAL]
        profile, notes = learn_profile(
            history.sensors, values, starts, end_to_end(faulty, len(history.sensors))[0], settings.ranges
        )
        runs = Runs.validate(profile, values, starts)
        normal, flagged, wander = learn_normal(profile, runs, LIMIT_SCALES[settings.sensitivity])
        report("Training the map", 0.5)
        spans = Spans(**{name: float(rows) for name, rows in p.SPANS.items()})
        basis = Basis(history.sensors, settings, history.sampling, spans, profile, normal, history.excerpts)
        detector, legend = assemble(basis)
        report("Testing on held-out time", 0.75)
        faults = try_faults(basis, detector, history.rows)

    advice = {fault: text for each in recordings for fault, text in each.advice.items()} | dict(
        settings.advice
    )
    if strangers := sorted(set(settings.advice) - set(detector.faults)):
        notes.append(f"There is advice for faults that the history does not have: {listed(strangers)}.")
    summary = Summary(
        rows=sum(map(len, recordings)),
        normal_rows=history.rows[NORMAL],
        flagged=flagged,
        faults=faults,
        spans=time_spans(recordings, history.sampling.gap),
        notes=tuple(dict.fromkeys(history.notes + notes)),
        warnings=(
            *_short_history(basis, wander),
            *_stops(basis, values),
            *_upsets(flagged),
            *fault_warnings(faults),
        ),
    )
    units = {
        name: unit for each in recordings for name, unit in each.units.items() if name in history.sensors
    }
    report("Done", 1.0)
    return Model(basis, detector, legend, summary, units, advice)


def _short_history(basis: Basis, wander: Doubles) -> Iterator[str]:
    judged, rows = int(np.sum(basis.profile.judged)), int(basis.normal.moments.count)
    if rows < (wanted := max(300, ROWS_PER_SENSOR * judged)):
        yield (
            f"The normal history is short: {rows:,} rows for {judged} sensors. Limits are wider to allow for "
            f"that; {wanted:,} rows or more, covering every way the plant runs, would do better."
        )
    if slow := [sensor for sensor, its in zip(basis.sensors, wander, strict=True) if its > 1]:
        yield (
            "The history is too short to show how far these sensors wander, so only large changes in them "
            f"will be noticed: {listed(slow)}."
        )


def _stops(basis: Basis, normal: Doubles) -> Iterator[str]:
    judged = basis.profile.judged
    share = np.mean(2 * np.count_nonzero((normal == 0) & judged, axis=1) > judged.sum())
    if share > 0.02 and not basis.settings.run_condition:
        yield (
            f"Most sensors read zero in {share:.0%} of the normal rows. If the machine was stopped then, "
            "set run_condition: stops learned as normal make the limits wide."
        )


def _upsets(flagged: float) -> Iterator[str]:
    if flagged > 0.05:
        yield (
            "Parts of the normal history are unlike the rest. If they were upsets or start-ups, exclude them "
            "with events; if the plant often runs like that, a longer history would show it."
        )


def fault_warnings(faults: Sequence[FaultSummary]) -> Iterator[str]:
    if faint := [fault.name for fault in faults if fault.found is not None and fault.found < 0.5]:
        yield f"These faults mostly look normal; check their times and sensors: {listed(faint)}."
