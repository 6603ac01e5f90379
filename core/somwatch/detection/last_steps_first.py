"""A program that compiles the detector's steps into the cache, from the last to the first."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from somwatch.detection.detector import Detector
from somwatch.detection.diagnosis.evidence import Discriminants
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.diagnosis.naming import Signatures
from somwatch.detection.limits.charts import ControlLimits
from somwatch.detection.model_arrays import ModelSizes, forms, group
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.local_models import LocalModels
from somwatch.detection.prognosis.forecast import Growth
from somwatch.detection.prognosis.progress import Paths
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.timing.sampling import Sampling
from somwatch.som.compiled import Noted, is_kernel, signature_of


def signatures() -> dict[Any, Any]:
    """Of each step, in order. They are noted as a detector of blank arrays calls them, and none is run."""
    blank = {name: np.zeros(shape, kind) for name, (kind, *shape) in forms(ModelSizes()).items()}
    no_map: Any = SimpleNamespace(features=1)
    detector = Detector(
        sensors=("",),
        faults=("",),
        run_condition=[],
        sampling=Sampling(1.0, 1.0, 1.0),
        spans=Spans(*blank["detector.spans"].tolist()),
        profile=Profile(**group(blank, "profile")),
        gaussian=Gaussian(**group(blank, "gaussian")),
        models=LocalModels(**group(blank, "models")),
        limits=ControlLimits(**group(blank, "limits")),
        fleet=blank["fleet.looseness"],
        margin=1.0,
        projection=blank["detector.projection"],
        map=no_map,
        clusters=blank["detector.clusters"],
        evidence=Discriminants(**group(blank, "evidence")),
        signatures=Signatures(**group(blank, "signatures")),
        paths=Paths(**group(blank, "paths")),
        growth=Growth(**group(blank, "growth")),
    )
    row, noted = (np.zeros(1, np.int64), np.zeros(1), np.zeros((1, 1))), Noted()
    detector.advance(detector.layout.new(1), *row, calls=noted)
    return {step: signature_of(arguments) for step, arguments in noted.calls if is_kernel(step)}


if __name__ == "__main__":
    for step, signature in reversed(signatures().items()):
        step.compile(signature)
