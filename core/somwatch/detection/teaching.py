"""Making a candidate model from an episode, without the original files. The given model is unchanged."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from somwatch import recordings as reading
from somwatch.detection.arrays import Doubles
from somwatch.detection.assembly import Basis, assemble
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.held_out import try_faults
from somwatch.detection.history import asset_of, end_to_end, gather, time_spans
from somwatch.detection.model import Model
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.normal.fleet import learn_baseline, without_baselines
from somwatch.detection.normal.learning import extend_normal
from somwatch.detection.offline import Runs
from somwatch.detection.remarks import fault_warnings
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.errors import InputError
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import listed
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.som.compiled import one_blas_thread

FEWEST_ROWS = 5
FEWEST_BASELINE_ROWS = 20


def teach(
    model: Model,
    source: "reading.Source",
    label: str,
    advice: str = "",
    *,
    baselines: Mapping[str, Baseline] | None = None,
) -> Model:
    """A model that also knows this episode: as a new fault, as more of a taught one, or as `normal`.

    Where the recording has labels, its rows with an empty one are taken as the lead-up to the episode.
    `baselines` are those of its assets, where they differ from the model's.
    """
    recording, *more = reading.as_recordings(source, model.read_options(), sensors=model.sensors)
    if more:
        raise InputError(f"Teach one recording at a time, not {len(more) + 1}.")
    label = label.strip()
    if not label:
        raise InputError("An episode needs a label: a fault's name, or normal.")
    label = next((old for old in (NORMAL, *model.faults) if plain_name(old) == plain_name(label)), label)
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
    baselines = {**model.baselines, **(baselines or {})}
    examples = tuple(without_baselines(episode.faulty.examples, baselines))
    episode = episode._replace(
        normal=without_baselines(episode.normal, baselines), faulty=replace(episode.faulty, examples=examples)
    )
    if count < FEWEST_ROWS:
        raise InputError(f"Teaching needs at least {FEWEST_ROWS} readings of the episode, and found {count}.")

    with one_blas_thread():
        basis = replace(basis, excerpts=basis.excerpts.plus(episode.excerpts()))
        if label == NORMAL:
            basis = _widened(basis, episode.normal)
        detector, legend = assemble(basis)
        if not Examples.of(
            label, episode.excerpts().examples, basis.profile, basis.normal, detector.evidence
        ).taught.any():
            raise InputError(f"The episode looks like normal operation, so it cannot teach {label!r}.")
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


def baseline_of(
    model: Model,
    source: "reading.Source",
    options: "reading.ReadOptions | None" = None,
    asset: str | None = None,
) -> Baseline:
    """An asset's baseline, from readings of a healthy period. Rows labelled with a fault are left out.

    Where the readings are of several assets, `asset` says whose to take.
    """
    basis, recordings = (
        model.basis,
        reading.as_recordings(source, model.read_options(options), sensors=model.sensors),
    )
    runs = gather(recordings, model.detector.run_condition, None, (basis.sensors, basis.sampling)).normal
    if len(found := dict.fromkeys(map(asset_of, runs))) > 1:
        if asset not in found:
            raise InputError(f"The readings are of several assets, and none is {asset!r}: {listed(found)}.")
        runs = [run for run in runs if asset_of(run) == asset]
    values, starts, _ = end_to_end(runs, len(basis.sensors))
    usable = np.count_nonzero((np.isfinite(values) & basis.profile.watched).any(axis=1))
    if usable < FEWEST_BASELINE_ROWS:
        raise InputError(
            f"A baseline needs at least {FEWEST_BASELINE_ROWS} healthy readings, and found {usable}."
        )
    with one_blas_thread():
        return learn_baseline(basis.normal, basis.profile, basis.healthy_runs(), values, starts)


def with_baseline(
    model: Model, source: "reading.Source", asset: str, options: "reading.ReadOptions | None" = None
) -> Model:
    """A copy with one asset's baseline learned from these readings. No other asset's verdicts change."""
    if not asset:
        raise InputError("A baseline needs the name of its asset.")
    baseline = baseline_of(model, source, options, asset)
    note = f"The baseline of {asset!r} was learned from {baseline.rows:,} rows."
    return replace(
        model,
        basis=replace(model.basis, baselines={**model.baselines, asset: baseline}),
        summary=replace(model.summary, notes=(*model.summary.notes, note)),
    )


def _widened(basis: Basis, runs: list[Recording]) -> Basis:
    values, starts, _ = end_to_end(runs, len(basis.sensors))
    valid = Runs.validate(basis.profile, values, starts)
    if valid.reason.all():
        raise InputError("The episode has no usable reading.")
    profile = _with_range(basis.profile, np.where(np.isfinite(valid.tolerance), values, np.nan))
    return replace(basis, profile=profile, normal=extend_normal(basis.normal, profile, valid))


def _with_range(profile: Profile, values: Doubles) -> Profile:
    """The profile with these values inside each sensor's normal range."""
    low, high = np.fmin(profile.low, np.fmin.reduce(values)), np.fmax(profile.high, np.fmax.reduce(values))
    # A constant sensor's scale is how far it may move unreported.
    moved = 1.001 * np.maximum(profile.centre - low, high - profile.centre)
    scale = np.where(profile.role == Role.CONSTANT, np.maximum(profile.scale, moved), profile.scale)
    return profile._replace(low=low, high=high, scale=scale)
