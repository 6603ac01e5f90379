"""Training a model from recordings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from somwatch import recordings as reading
from somwatch.detection import parameters as p
from somwatch.detection import remarks
from somwatch.detection.assembly import Basis, assemble
from somwatch.detection.cleaning import settle_history
from somwatch.detection.detector import begin_compiling
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.held_out import try_faults
from somwatch.detection.history import gather, time_spans
from somwatch.detection.model import Model
from somwatch.detection.normal.fleet import learn_fleet
from somwatch.detection.normal.learning import FEWEST_ROWS, learn_normal
from somwatch.detection.settings import Settings
from somwatch.detection.summary import Summary
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.errors import InputError
from somwatch.recordings.labels import with_one_spelling
from somwatch.recordings.recording import NORMAL
from somwatch.recordings.states import shared_states
from somwatch.recordings.tags import TagMap
from somwatch.som.compiled import one_blas_thread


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
    begin_compiling()
    report("Reading", 0.0)
    options = settings.read_options(options)
    recordings = reading.as_recordings(source, options, sensors=sensors)
    tags = reduce(TagMap.plus, (each.tags for each in recordings if each.tags), options.tags)
    settings = settings.model_copy(update={"tags": tags})
    if events is not None:
        recordings = reading.label_recordings(recordings, events, options)
    recordings = list(with_one_spelling(recordings))
    history = gather(recordings, parse_condition(settings.run_condition), settings.startup_grace_s)
    if not history.normal:
        raise InputError("No row is normal. Label healthy rows 'normal', or add a recording without labels.")

    if history.rows[NORMAL] < FEWEST_ROWS:
        raise InputError(
            f"Training needs at least {FEWEST_ROWS} normal readings, and found {history.rows[NORMAL]}."
        )

    states = shared_states(recordings, history.sensors)
    with one_blas_thread():
        report("Learning normal operation", 0.1)
        settled = settle_history(history, settings, np.isin(history.sensors, list(states)))
        history, profile = settled.history, settled.profile
        normal, flagged = learn_normal(profile, settled.runs, settled.fit)
        if len(settled.baselines) > 1:
            normal = replace(normal, fleet=learn_fleet(normal, profile, settled.runs, settled.baselines))
        report("Training the map", 0.5)
        spans = Spans(**{name: float(rows) for name, rows in p.SPANS.items()})
        basis = Basis(
            history.sensors,
            settings,
            history.sampling,
            spans,
            profile,
            normal,
            history.excerpts(),
            settled.baselines,
        )
        detector, legend = assemble(basis)
        report("Testing on held-out time", 0.75)
        faults = try_faults(basis, detector, history.rows)

    advice = {fault: text for each in recordings for fault, text in each.advice.items()} | dict(
        settings.advice
    )
    units = {
        name: unit for each in recordings for name, unit in each.units.items() if name in history.sensors
    }
    summary = Summary(
        rows=sum(map(len, recordings)),
        normal_rows=history.rows[NORMAL] - int((~settled.runs.judged).sum()),
        flagged=flagged,
        faults=faults,
        spans=time_spans(recordings, history.sampling.gap),
        notes=(),
        warnings=(),
        upsets=settled.upsets,
        states=states,
    )
    model = Model(basis, detector, legend, summary, units, advice)
    notes = dict.fromkeys([*history.notes, *settled.notes, *remarks.notes(model)])
    summary = replace(summary, notes=tuple(notes), warnings=(*settled.warnings, *remarks.warnings(model)))
    report("Done", 1.0)
    return replace(model, summary=summary)
