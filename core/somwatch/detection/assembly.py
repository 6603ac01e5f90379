"""Building a detector on learned normal operation, from the examples that a model keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles, padded_size
from somwatch.detection.detector import Detector
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.diagnosis.fault_map import learn_fault_map
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.diagnosis.naming import Signatures
from somwatch.detection.history import Excerpts, label_of
from somwatch.detection.normal.learning import Normal
from somwatch.detection.prognosis.paths import learn_paths
from somwatch.detection.prognosis.progress import Paths
from somwatch.detection.sensors.profile import Profile, Role
from somwatch.detection.settings import Settings
from somwatch.detection.timing.run_condition import parse_condition
from somwatch.detection.timing.sampling import Sampling
from somwatch.recordings.recording import NORMAL
from somwatch.som import Lattice, Map


@dataclass(frozen=True)
class Basis:
    """What a detector is built from. A model keeps it, to be taught without the original files."""

    sensors: tuple[str, ...]
    settings: Settings
    sampling: Sampling
    spans: Spans
    profile: Profile
    normal: Normal
    excerpts: Excerpts

    def detector(
        self, projection: Singles, som: Map, clusters: Codes, signatures: Signatures, paths: Paths
    ) -> Detector:
        """The detector that joins this normal operation with what was learned of the faults."""
        return Detector(
            sensors=self.sensors,
            faults=self.excerpts.faults,
            run_condition=parse_condition(self.settings.run_condition),
            sampling=self.sampling,
            spans=self.spans,
            profile=self.profile,
            gaussian=self.normal.gaussian,
            limits=self.normal.limits,
            margin=self.normal.margin,
            projection=projection,
            map=som,
            clusters=clusters,
            signatures=signatures,
            paths=paths,
        )


@dataclass(frozen=True)
class Legend:
    """What the map's units mean, for people."""

    classes: Codes  # (units,) 0 for normal, else the fault's number plus 1
    hits: Codes  # (units,) example rows that each unit won
    values: Doubles  # (units, sensors) their mean readings; NaN for a sensor that is not judged


def assemble(basis: Basis) -> tuple[Detector, Legend]:
    profile, normal, excerpts, spans = basis.profile, basis.normal, basis.excerpts, basis.spans
    sensors, faults = len(basis.sensors), excerpts.faults
    healthy, *faulty = (
        Examples.of(label, excerpts.of(label), profile, normal) for label in (NORMAL, *faults)
    )
    lead_ups: dict[str, list[tuple[Doubles, float]]] = {fault: [] for fault in faults}
    for each in excerpts.lead_ups:
        if each.times is not None and label_of(each) in lead_ups:
            scaled = np.nan_to_num((each.values - profile.centre) / profile.scale * profile.judged)
            lead_ups[label_of(each)].append((scaled, float(each.times[-1])))
    paths, offsets = learn_paths(normal, spans, healthy, faulty, list(lead_ups.values()))

    own = [examples.features(normal, spans) for examples in (healthy, *faulty)]
    classes = own[:1]
    for examples, rows, offset in zip(faulty, own[1:], offsets, strict=True):
        classes.append(
            np.vstack([rows, *examples.variations(normal, spans, healthy, offset)]) if len(rows) else rows
        )
    fault_map = learn_fault_map(classes, sensors, basis.settings.map, basis.settings.seed)

    signatures = Signatures(
        fault_map.votes,
        np.zeros((len(faults), (p.LAGS + 1) * sensors + 1, padded_size(sensors)), dtype=np.float32),
        np.zeros((len(faults), sensors + 1, padded_size(sensors)), dtype=np.float32),
        np.zeros((len(faults), 2), dtype=np.float32),
        np.zeros(len(faults), dtype=np.float32),
    )
    for k, examples in enumerate(faulty):
        dynamic, static, signatures.log_deviation[k], signatures.limit[k] = examples.signature(normal, spans)
        signatures.dynamic[k], signatures.static[k] = dynamic, static
    detector = basis.detector(fault_map.projection, fault_map.map, fault_map.clusters, signatures, paths)
    readings = [examples.residuals.readings[examples.taught] for examples in (healthy, *faulty)]
    features = np.vstack([rows[: len(scaled)] for rows, scaled in zip(own, readings, strict=True)])
    places = features @ fault_map.projection[:, : fault_map.map.weights.shape[1]]
    hits, scaled = _unit_means(fault_map.map, places, np.vstack(readings))
    values = np.where(profile.role < Role.COUNTER, profile.centre + profile.scale * scaled, np.nan)
    return detector, Legend(fault_map.classes, hits, values)


def _unit_means(som: Map, places: ArrayLike, readings: Singles) -> tuple[Codes, Doubles]:
    """Rows won by each unit, and their mean. A unit that won none takes the mean of the nearest that did."""
    units = som.bmu(places)
    hits = np.bincount(units, minlength=len(som.weights))
    sums = np.zeros((len(hits), readings.shape[1]))
    np.add.at(sums, units, readings)
    won = np.flatnonzero(hits)
    nearest = won[Map(som.weights[won], Lattice((len(won),))).bmu(som.weights)]
    return hits.astype(np.int32), sums[nearest] / hits[nearest, None]
