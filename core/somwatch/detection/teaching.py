"""Making a candidate model from an episode, without the original files. The given model is unchanged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from somwatch import recordings as reading
from somwatch.detection.arrays import Doubles
from somwatch.detection.assembly import Basis, assemble
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.held_out import try_faults
from somwatch.detection.history import LEAD_ROWS, asset_of, end_to_end, gather, time_spans
from somwatch.detection.model import REFERENCE, Model
from somwatch.detection.normal.baselines import FEWEST_BASELINE_ROWS, Baseline
from somwatch.detection.normal.fleet import learn_baseline, without_baselines
from somwatch.detection.normal.learning import extend_normal
from somwatch.detection.offline import Runs
from somwatch.detection.remarks import fault_warnings, unwatched_warnings
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.sensors.running import at_a_stop
from somwatch.detection.verdicts import PROCESS, Condition, Verdicts
from somwatch.errors import InputError
from somwatch.recordings.habits import stretches
from somwatch.recordings.labels import one_line
from somwatch.recordings.names import as_known
from somwatch.recordings.notes import listed
from somwatch.recordings.recording import DEFAULT_ASSET, NORMAL, Recording, rows_by_asset
from somwatch.som.compiled import one_blas_thread

FEWEST_ROWS = 5
MENDING_ROUNDS = 2  # of a further unit, for what still alarms in an episode taught as normal
PASSING_SHARE = 0.1  # of a period's readings: an alarm on no more than this does not describe the period
FAR_ALONG = 0.5  # of the way to a fault. A healthy sister's offsets can pass for a drift, but not so far
BASELINE_OFFER = (
    "This is a steady shift of {asset}. If only that machine has changed, as after an overhaul, make the "
    "episode its baseline instead. Taught as normal, it is normal for every asset of the model."
)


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
    label = known_label(model, label)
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
    episode = without_baselines(episode, baselines, basis.profile.zero)
    if count < FEWEST_ROWS:
        raise InputError(f"Teaching needs at least {FEWEST_ROWS} readings of the episode, and found {count}.")

    with one_blas_thread():
        basis = replace(basis, excerpts=basis.excerpts.plus(episode.excerpts()))
        if label == NORMAL:
            basis = _widened(basis, episode.normal)
        detector, legend = assemble(basis)
        for _ in range(MENDING_ROUNDS if label == NORMAL else 0):
            if not (rest := _still_in_alarm(replace(model, basis=basis, detector=detector), episode.normal)):
                break
            basis = _widened(basis, rest)
            detector, legend = assemble(basis)
        if not Examples.of(
            label, episode.excerpts().examples, basis.profile, basis.normal, detector.evidence
        ).taught.any():
            raise InputError(f"The episode looks like normal operation, so it cannot teach {label!r}.")
        rows = {fault.name: fault.rows for fault in model.summary.faults}
        faults = try_faults(basis, detector, rows | {label: rows.get(label, 0) + count})
    old = model.summary
    summary = replace(
        old,
        rows=old.rows + len(recording),
        normal_rows=old.normal_rows + episode.rows[NORMAL],
        faults=faults,
        spans=old.spans + time_spans([recording], basis.sampling.gap),
        notes=(*old.notes, *episode.notes, f"Taught {count:,} rows as {label}."),
    )
    advised = {**model.advice, **({label: advice} if advice else {})}
    taught = Model(basis, detector, legend, summary, model.units, advised)
    outdated = {*unwatched_warnings(model), *fault_warnings(old.faults)}
    kept = (text for text in old.warnings if text not in outdated)
    warnings = (*kept, *unwatched_warnings(taught), *fault_warnings(faults))
    return replace(taught, summary=replace(summary, warnings=warnings))


def known_label(model: Model, label: str) -> str:
    """A label as the model spells it, if it knows it."""
    label = label.strip()
    if not label:
        raise InputError("An episode needs a label: a fault's name, or normal.")
    if one_line(label) != label:
        raise InputError(f"A label is one line of text, and {label!r:.60} has a control character.")
    return as_known(label, (NORMAL, *model.faults))


def healthy_period(
    model: Model,
    source: "reading.Source",
    options: "reading.ReadOptions | None" = None,
    asset: str | None = None,
) -> Recording:
    """The readings that `baseline_of` learns from, in order, with the model's sensors and nothing else."""
    runs, notes = _healthy_runs(model, source, options, asset)
    values, times = end_to_end(runs, len(model.sensors))[0], None
    if len(timed := [run.times for run in runs if run.times is not None]) == len(runs):
        order = np.argsort(times := np.concatenate(timed), kind="stable")
        values, times = values[order], times[order]
    return Recording(model.sensors, values, times, notes=tuple(notes))


def baseline_of(
    model: Model,
    source: "reading.Source",
    options: "reading.ReadOptions | None" = None,
    asset: str | None = None,
) -> Baseline:
    """An asset's baseline, from readings of a healthy period. Rows labelled with a fault are left out.

    Where the readings are of several assets, `asset` says whose to take.
    """
    basis = model.basis
    values, starts, _ = end_to_end(_healthy_runs(model, source, options, asset)[0], len(basis.sensors))
    worded = np.isin(basis.sensors, list(model.states))
    with one_blas_thread():
        return learn_baseline(basis.normal, basis.profile, basis.healthy_runs(), values, starts, worded)


def with_baseline(
    model: Model, source: "reading.Source", asset: str, options: "reading.ReadOptions | None" = None
) -> Model:
    """A copy with one asset's baseline learned from these readings. No other asset's verdicts change."""
    if not asset:
        raise InputError("A baseline needs the name of its asset.")
    baseline = baseline_of(model, source, options, asset)
    note = f"The baseline of {asset!r} was learned from {baseline.rows:,} rows."
    summary = replace(model.summary, notes=(*model.summary.notes, note))
    return replace(with_baselines(model, {asset: baseline}), summary=summary)


def with_baselines(model: Model, baselines: Mapping[str, Baseline]) -> Model:
    """The model with these assets' baselines in place of its own."""
    if not baselines:
        return model
    return replace(model, basis=replace(model.basis, baselines={**model.baselines, **baselines}))


def doubt_about_baseline(model: Model, period: Recording, asset: str, baseline: Baseline) -> str | None:
    """Why a `healthy_period` may not be what it is taken for, in a sentence. `baseline` is from it."""
    period = replace(period, assets=np.full(len(period), asset, dtype=object))
    if fault := fault_shown(model.score(period)):
        return f"These readings look like {fault}. As the baseline, they would hide that fault on {asset}."
    alarms = with_baselines(model, {asset: baseline}).score(period).alarms
    if np.mean(alarms & Condition.NO_DATA > 0) > PASSING_SHARE:
        return "These readings are frozen, or lack most of their sensors."
    alarmed = np.mean(alarms & PROCESS > 0)
    if alarmed > PASSING_SHARE:
        return (
            f"Even against their own baseline, {alarmed:.0%} of these readings are in alarm. "
            f"{asset} may have changed during the period, or differ by more than steady offsets."
        )
    return None


def suits_baseline(model: Model, episode: Recording) -> bool:
    """Whether an episode is a steady shift of one asset, which a baseline cures at no cost to its sisters.

    Where it has labels, the rows with an empty one came before the shift.
    """
    try:
        period = healthy_period(model, episode)
    except InputError:  # too short, or of several assets
        return False
    return not doubt_about_baseline(model, period, asset_of(episode), baseline_of(model, period))


def fault_shown(verdicts: Verdicts) -> str | None:
    """The taught fault that these readings are in, or are well on the way to, if that is no passing thing."""
    far_along = (verdicts.alarms & Condition.DRIFT > 0) & (verdicts.drift_progress >= FAR_ALONG)
    faults = verdicts.alarm_fault[(verdicts.alarms & Condition.FAULT > 0) | far_along]
    lasting = len(faults) > PASSING_SHARE * len(verdicts)
    return verdicts.fault_name(int(np.bincount(faults).argmax())) if lasting else None


def _healthy_runs(
    model: Model, source: "reading.Source", options: "reading.ReadOptions | None", asset: str | None
) -> tuple[list[Recording], list[str]]:
    """One asset's unbroken runs of normal readings, and the notes on reading them."""
    basis = model.basis
    recordings = reading.as_recordings(source, model.read_options(options), sensors=model.sensors)
    history = gather(recordings, model.detector.run_condition, None, (basis.sensors, basis.sampling))
    runs = history.normal
    found = dict.fromkeys(name or DEFAULT_ASSET for each in recordings for name in rows_by_asset(each.assets))
    if len(found) > 1:
        if asset not in found:
            raise InputError(f"The readings are of several assets, and none is {asset!r}: {listed(found)}.")
        runs = [run for run in runs if asset_of(run) == asset]
    elif asset and any(each.tags for each in recordings) and not found.keys() <= {asset, DEFAULT_ASSET}:
        raise InputError(f"These are the readings of {listed(found)}, not of {asset!r}.")
    values, profile = end_to_end(runs, len(basis.sensors))[0], basis.profile
    possible = (profile.floor <= values) & (values <= profile.ceiling)
    usable = np.count_nonzero((possible & profile.watched).any(axis=1) & ~at_a_stop(profile.zero, values))
    if usable < FEWEST_BASELINE_ROWS:
        raise InputError(
            f"A baseline needs at least {FEWEST_BASELINE_ROWS} healthy readings, and found {usable}."
        )
    return runs, history.notes


def _still_in_alarm(model: Model, runs: Sequence[Recording]) -> list[Recording]:
    """The stretches of an episode that its one unit does not cover, each with the rows that led to it."""
    found = []
    for run in runs:
        verdicts = model.score(replace(run, assets=np.full(len(run), REFERENCE, dtype=object)))
        for start, stop in zip(*stretches(verdicts.alarms & PROCESS > 0), strict=True):
            found.append(run.take(slice(max(start - LEAD_ROWS, 0), stop)))
    return found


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
