"""Making a candidate model from an episode, without the original files. The given model is unchanged."""

from dataclasses import replace

import numpy as np

from somwatch import recordings as reading
from somwatch.detection.arrays import Doubles
from somwatch.detection.assembly import Basis, assemble
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.held_out import try_faults
from somwatch.detection.history import end_to_end, gather, time_spans
from somwatch.detection.model import Model
from somwatch.detection.normal.learning import extend_normal
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.training import fault_warnings
from somwatch.errors import InputError
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.som.compiled import one_blas_thread

FEWEST_ROWS = 5


def teach(model: Model, source: "reading.Source", label: str, advice: str = "") -> Model:
    """A model that also knows this episode: as a new fault, as more of a taught one, or as `normal`.

    Where the recording has labels, its rows with an empty one are taken as the lead-up to the episode.
    """
    recording, *more = reading.as_recordings(source, sensors=model.sensors)
    if more:
        raise InputError(f"Teach one recording at a time, not {len(more) + 1}.")
    label = label.strip()
    if not label:
        raise InputError("An episode needs a label: a fault's name, or normal.")
    label = next((old for old in (NORMAL, *model.faults) if old.casefold() == label.casefold()), label)
    labels = np.full(len(recording), label, dtype=object)
    if recording.labels is not None and label != NORMAL:
        labels[(recording.labels == "") | (recording.labels == NORMAL)] = ""
    basis = model.basis
    episode = gather(
        [replace(recording, labels=labels)],
        model.detector.run_condition,
        None,
        (basis.sensors, basis.sampling),
    )
    count = episode.rows.get(label, 0)
    if count < FEWEST_ROWS:
        raise InputError(f"Teaching needs at least {FEWEST_ROWS} readings of the episode, and found {count}.")

    with one_blas_thread():
        basis = replace(basis, excerpts=basis.excerpts.plus(episode.excerpts))
        if label == NORMAL:
            basis = _widened(basis, episode.normal)
        elif not Examples.of(label, episode.excerpts.examples, basis.profile, basis.normal).taught.any():
            raise InputError(f"The episode looks like normal operation, so it cannot teach {label!r}.")
        detector, legend = assemble(basis)
        rows = {fault.name: fault.rows for fault in model.summary.faults}
        faults = try_faults(basis, detector, rows | {label: rows.get(label, 0) + count})
    old = model.summary
    outdated = set(fault_warnings(old.faults))
    summary = replace(
        old,
        rows=old.rows + len(recording),
        normal_rows=old.normal_rows + episode.rows[NORMAL],
        faults=faults,
        spans=old.spans + time_spans([recording], basis.sampling.gap),
        notes=(*old.notes, *episode.notes, f"Taught {count:,} rows as {label}."),
        warnings=(*(text for text in old.warnings if text not in outdated), *fault_warnings(faults)),
    )
    return Model(
        basis, detector, legend, summary, model.units, {**model.advice, **({label: advice} if advice else {})}
    )


def _widened(basis: Basis, runs: list[Recording]) -> Basis:
    values, starts, _ = end_to_end(runs, len(basis.sensors))
    valid = Runs.validate(basis.profile, values, starts)
    if valid.reason.all():
        raise InputError("The episode has no usable reading.")
    profile = _with_range(basis.profile, np.where(np.isfinite(valid.tolerance), values, np.nan))
    return replace(basis, profile=profile, normal=extend_normal(basis.normal, valid))


def _with_range(profile: Profile, values: Doubles) -> Profile:
    """The profile with these values inside each sensor's normal range."""
    low, high = np.fmin(profile.low, np.fmin.reduce(values)), np.fmax(profile.high, np.fmax.reduce(values))
    # A constant sensor's scale is how far it may move unreported.
    moved = 1.001 * np.maximum(profile.centre - low, high - profile.centre)
    scale = np.where(profile.role == Role.CONSTANT, np.maximum(profile.scale, moved), profile.scale)
    return profile._replace(low=low, high=high, scale=scale)
