"""Building a detector on learned normal operation, from the examples that a model keeps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Singles, padded_size
from somwatch.detection.detector import Detector
from somwatch.detection.diagnosis.discriminants import learn_evidence
from somwatch.detection.diagnosis.evidence import Discriminants
from somwatch.detection.diagnosis.examples import Examples
from somwatch.detection.diagnosis.fault_map import learn_fault_map
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.diagnosis.naming import Signatures
from somwatch.detection.history import Excerpts, end_to_end
from somwatch.detection.normal.baselines import Baseline
from somwatch.detection.normal.learning import Normal
from somwatch.detection.offline import Runs
from somwatch.detection.prognosis.forecast import Growth
from somwatch.detection.prognosis.growth import learn_growth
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
    excerpts: Excerpts  # the examples have had their assets' baselines taken off
    baselines: Mapping[str, Baseline]

    def healthy_runs(self) -> Runs:
        """A sample of the normal history."""
        return Runs.validate(self.profile, *end_to_end(self.excerpts.of(NORMAL), len(self.sensors))[:2])

    def detector(
        self,
        projection: Singles,
        som: Map,
        clusters: Codes,
        evidence: Discriminants,
        signatures: Signatures,
        paths: Paths,
        growth: Growth,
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
            models=self.normal.models,
            limits=self.normal.limits,
            margin=self.normal.margin,
            projection=projection,
            map=som,
            clusters=clusters,
            evidence=evidence,
            signatures=signatures,
            paths=paths,
            growth=growth,
            fleet=self.normal.fleet.looseness,
        )


@dataclass(frozen=True)
class Legend:
    """What the map's units mean, for people."""

    classes: Codes  # (units,) 0 for normal, else the fault's number plus 1
    hits: Codes  # (units,) example rows that each unit won
    values: Doubles  # (units, sensors) their mean readings; NaN for a sensor that is not judged


def examples_of(basis: Basis, evidence: Discriminants | None) -> list[Examples]:
    """Of normal operation, and then of each fault."""
    labels, excerpts = (NORMAL, *basis.excerpts.faults), basis.excerpts
    return [Examples.of(label, excerpts.of(label), basis.profile, basis.normal, evidence) for label in labels]


def assemble(basis: Basis) -> tuple[Detector, Legend]:
    profile, normal, excerpts, spans = basis.profile, basis.normal, basis.excerpts, basis.spans
    sensors, faults = len(basis.sensors), excerpts.faults
    healthy, *faulty = examples_of(basis, None)
    evidence = learn_evidence(normal, profile.watched, healthy, faulty)
    if len(evidence.faults):
        healthy, *faulty = examples_of(basis, evidence)
    paths, offsets = learn_paths(normal, profile, spans, excerpts, healthy, faulty)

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
        np.zeros((len(faults), 2, 3 * sensors), dtype=np.float32),
    )
    for k, examples in enumerate(faulty):
        dynamic, static, signatures.log_deviation[k], signatures.limit[k] = examples.signature(normal, spans)
        signatures.dynamic[k], signatures.static[k] = dynamic, static
        signatures.envelope[k] = examples.envelope(spans)
    detector = basis.detector(
        fault_map.projection,
        fault_map.map,
        fault_map.clusters,
        evidence,
        signatures,
        paths,
        learn_growth(excerpts, profile, paths.direction),
    )
    readings = [examples.residuals.temporal.readings[examples.taught] for examples in (healthy, *faulty)]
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
