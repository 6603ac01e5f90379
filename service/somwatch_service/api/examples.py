"""The example in the API's documentation: a whole, healthy reading of the model in service."""

import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from somwatch.detection.verdicts import State
from somwatch.errors import InputError
from somwatch_service.store import Store, Unavailable

if TYPE_CHECKING:
    from somwatch import Model

_CANDIDATES = 200  # rows of the model's normal history
_DIGITS = 6
_ROUTES = {"/v1/classify": {}, "/v1/readings": {"asset": "Example"}}


def with_examples(schema: dict[str, Any], store: Store | None) -> dict[str, Any]:
    """With no store, as for a caller who may not see the plant's data, the example shows only the form."""
    summary, reading = "Press Authorize and give a token to get a reading of the model", {"a_sensor": 1.5}
    try:
        if store:
            version, model = store.models.load()
            summary, reading = f"A healthy reading for the model {version.name}", _healthy_reading(model)
    except (InputError, Unavailable):
        summary = "No model can be read now, so this shows only the form"
    paths = dict(schema["paths"])
    for path, extra in _ROUTES.items():
        paths[path] = copy.deepcopy(paths[path])
        example = {"summary": summary, "value": {"readings": [extra | reading]}}
        paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"] = {"reading": example}
    return schema | {"paths": paths}


@lru_cache(maxsize=1)
def _healthy_reading(model: "Model") -> dict[str, float]:
    """Of some real readings, with means for any missing values, the one that is found most normal."""
    sample = model.normal_sample
    typical = np.ma.masked_invalid(sample).mean(axis=0).filled(0)
    rows = sample[:: len(sample) // _CANDIDATES + 1]
    rows = np.vectorize(lambda value: float(f"{value:.{_DIGITS}g}"))(
        np.where(np.isfinite(rows), rows, typical)
    )
    verdicts = model.advance(
        model.new_states(len(rows)), np.arange(len(rows)), np.full(len(rows), np.nan), rows
    )
    best = np.lexsort((verdicts.score, verdicts.unfamiliar >= 0, verdicts.state != State.NORMAL))[0]
    return dict(zip(model.sensors, rows[best].tolist(), strict=True))
