"""Learning the baselines that assets are given in the service, for the API and the worker alike.

A baseline is kept as a sample of its readings, because offsets hold only for the model that they were
measured from.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from somwatch.detection import teaching
from somwatch.detection.history import spread_evenly
from somwatch.detection.normal.baselines import Baseline
from somwatch.errors import InputError
from somwatch.recordings.recording import Recording
from somwatch_service.store import Conflict, Store
from somwatch_service.store.baseline_records import BaselineRequest, Collection, LearnedOffsets, OwnBaseline

if TYPE_CHECKING:
    from somwatch import Model

KEPT_VALUES = 25_000  # of each baseline's readings, which is 200 kB,
KEPT_ROWS = 200, 2000  # but no fewer and no more rows than this


def give(store: Store, asset: str, request: BaselineRequest, readings: Recording, force: bool) -> None:
    """Make these readings the asset's baseline. Raises Conflict if they do not look healthy."""
    version, model = store.models.for_asset(asset)
    period = teaching.healthy_period(model, readings, asset=asset)
    most = int(np.clip(KEPT_VALUES // len(period.sensors), *KEPT_ROWS))
    kept = Recording(period.sensors, period.values[spread_evenly(len(period), most)])
    baseline = _learn(model, kept)
    judging = teaching.with_baselines(model, in_force(store, [asset], model))
    if not force and (doubt := teaching.doubt_about_baseline(judging, period, asset, baseline)):
        raise Conflict(f"{doubt} If it was healthy throughout, force it.")
    since, until = (None, None) if period.times is None else map(_moment, period.times[[0, -1]])
    signed = request.id, store.now(), request.by, request.reason
    own = OwnBaseline(*signed, readings.name, since, until, _offsets(version.label, model, baseline))
    store.baselines.give(asset, own, kept, collected=isinstance(request, Collection))


def finish(store: Store, asset: str, collection: Collection) -> None:
    """Learn from a collection that has all its readings, or record why not."""
    readings = store.baselines.collected(collection).recording(asset, "the collected readings")
    try:
        give(store, asset, collection, readings, collection.force)
    except InputError as error:
        store.baselines.fail(asset, collection, str(error))


def learned_under(store: Store, own: OwnBaseline, model: "Model", label: str = "") -> LearnedOffsets:
    if own.learned.digest == model.digest:
        return own.learned
    try:
        return _offsets(label, model, _learn(model, store.baselines.readings(own.id)))
    except InputError as error:
        return LearnedOffsets(label, model.digest, {}, 0, str(error))


def as_baseline(learned: LearnedOffsets) -> Baseline:
    return Baseline(np.array(list(learned.offsets.values())), learned.rows)


def in_force(
    store: Store, assets: Iterable[str], model: "Model", at: datetime | None = None
) -> dict[str, Baseline]:
    """The baselines that these assets have in the service, or had `at` some time, under this model."""
    records, found = store.baselines.all(), {}
    for asset in records.keys() & assets:
        own = records[asset].as_of(at) if at else records[asset].current
        if own and not (learned := learned_under(store, own, model)).problem:
            found[asset] = as_baseline(learned)
    return found


def _learn(model: "Model", readings: Recording) -> Baseline:
    baseline = teaching.baseline_of(model, readings)
    if not baseline.rows or not np.isfinite(baseline.offset).all():
        raise InputError("The readings are impossible values for the model's sensors. Check their units.")
    return baseline


def _offsets(label: str, model: "Model", baseline: Baseline) -> LearnedOffsets:
    offsets = dict(zip(model.sensors, baseline.offset.tolist(), strict=True))
    return LearnedOffsets(label, model.digest, offsets, baseline.rows)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
