"""Building a detector on learned normal operation, from the examples that a model keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from somwatch.detection.arrays import Codes, Doubles, Singles, padded_size
from somwatch.detection.behaviour import LAGS
from somwatch.detection.clock import Pace
from somwatch.detection.detector import Detector
from somwatch.detection.drift import Paths
from somwatch.detection.health import Profile, Role
from somwatch.detection.history import Memory, label_of
from somwatch.detection.lessons import Lesson
from somwatch.detection.mapping import learn_map
from somwatch.detection.naming import Signatures
from somwatch.detection.normal import Normal
from somwatch.detection.paths import learn_paths
from somwatch.detection.run_condition import parse_condition
from somwatch.detection.settings import Settings
from somwatch.recordings.recording import NORMAL
from somwatch.som import Lattice, Map


@dataclass(frozen=True)
class Basis:
    """What a detector is built from. A model keeps it, to be taught without the original files."""

    sensors: tuple[str, ...]
    settings: Settings
    pace: Pace
    profile: Profile
    normal: Normal
    memory: Memory

    def detector(
        self, projection: Singles, som: Map, clusters: Codes, signatures: Signatures, paths: Paths
    ) -> Detector:
        """The detector that joins this normal operation with what was learned of the faults."""
        return Detector(
            sensors=self.sensors,
            faults=self.memory.faults,
            run_condition=parse_condition(self.settings.run_condition),
            pace=self.pace,
            profile=self.profile,
            behaviour=self.normal.behaviour,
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
    profile, normal, memory = basis.profile, basis.normal, basis.memory
    sensors, faults = len(basis.sensors), memory.faults
    calm, *lessons = (Lesson.of(label, memory.of(label), profile, normal) for label in (NORMAL, *faults))
    lead_ups: dict[str, list[tuple[Doubles, float]]] = {fault: [] for fault in faults}
    for each in memory.approaches:
        if each.times is not None and label_of(each) in lead_ups:
            scaled = np.nan_to_num((each.values - profile.centre) / profile.scale * profile.judged)
            lead_ups[label_of(each)].append((scaled, float(each.times[-1])))
    paths, offsets = learn_paths(normal, calm, lessons, list(lead_ups.values()))

    own = [lesson.features(normal) for lesson in (calm, *lessons)]
    classes = own[:1]
    for lesson, rows, offset in zip(lessons, own[1:], offsets, strict=True):
        classes.append(np.vstack([rows, *lesson.variations(normal, calm, offset)]) if len(rows) else rows)
    territory = learn_map(classes, sensors, basis.settings.map, basis.settings.seed)

    signatures = Signatures(
        territory.votes,
        np.zeros((len(faults), (LAGS + 1) * sensors + 1, padded_size(sensors)), dtype=np.float32),
        np.zeros((len(faults), sensors + 1, padded_size(sensors)), dtype=np.float32),
        np.zeros((len(faults), 2), dtype=np.float32),
        np.zeros(len(faults), dtype=np.float32),
    )
    for k, lesson in enumerate(lessons):
        moving, alone, signatures.vagueness[k], signatures.limit[k] = lesson.signature(normal)
        signatures.moving[k], signatures.alone[k] = moving, alone
    detector = basis.detector(territory.projection, territory.map, territory.clusters, signatures, paths)
    readings = [lesson.errors.filled[lesson.taught] for lesson in (calm, *lessons)]
    features = np.vstack([rows[: len(scaled)] for rows, scaled in zip(own, readings, strict=True)])
    places = features @ territory.projection[:, : territory.map.weights.shape[1]]
    hits, scaled = _unit_means(territory.map, places, np.vstack(readings))
    values = np.where(profile.role < Role.COUNTER, profile.centre + profile.scale * scaled, np.nan)
    return detector, Legend(territory.classes, hits, values)


def _unit_means(som: Map, places: ArrayLike, readings: Singles) -> tuple[Codes, Doubles]:
    """Rows won by each unit, and their mean. A unit that won none takes the mean of the nearest that did."""
    units = som.bmu(places)
    hits = np.bincount(units, minlength=len(som.weights))
    sums = np.zeros((len(hits), readings.shape[1]))
    np.add.at(sums, units, readings)
    won = np.flatnonzero(hits)
    nearest = won[Map(som.weights[won], Lattice((len(won),))).bmu(som.weights)]
    return hits.astype(np.int32), sums[nearest] / hits[nearest, None]
