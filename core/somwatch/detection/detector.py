"""The detector: its steps in order, and where each keeps its part of an asset's state."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from somwatch.detection import (
    behaviour,
    blame,
    cadence,
    clock,
    conditions,
    drift,
    features,
    health,
    naming,
    score,
)
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots
from somwatch.detection.run_condition import Alternatives, running
from somwatch.detection.verdicts import Verdicts
from somwatch.som import Map
from somwatch.som.compiled import jit

# Stored states carry this number. The clock, conditions and health parts outlive a change of model,
# so a change to their layout needs a new number and a migration in `adopt`.
STATE_VERSION = 1


class Layout(NamedTuple):
    """Where each part of a state begins. From `behaviour` to `naming`, in single-precision numbers."""

    conditions: int
    sensors_key: int
    health: int
    cadence: int
    drift: int
    behaviour: int
    score: int
    features: int
    naming: int
    size: int

    @classmethod
    def of(cls, sensors: int, faults: int) -> "Layout":
        doubles = (
            clock.STATE_SIZE,
            conditions.STATE_SIZE,
            1,
            *(step.state_size(sensors) for step in (health, cadence)),
        )
        starts = list(accumulate(doubles))
        singles = (
            2 * (starts[-1] + drift.state_size(sensors)),
            *(step.state_size(sensors) for step in (behaviour, score, features)),
            naming.state_size(sensors, faults),
        )
        *single_starts, end = accumulate(singles)
        return cls(*starts, *single_starts, (end + 1) // 2)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Detector:
    """Everything that judging a reading needs. It holds no state: that is passed in, a line per asset."""

    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    run_condition: Alternatives
    pace: clock.Pace
    profile: health.Profile
    behaviour: behaviour.Behaviour
    limits: score.Limits
    margin: float  # the score that counts toward an alarm
    projection: Singles  # (features, axes), padded
    map: Map
    clusters: Codes  # (units,)
    signatures: naming.Signatures
    paths: drift.Paths

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(len(self.sensors), len(self.faults))

    @cached_property
    def _fault_keys(self) -> Doubles:
        return np.array([_key(fault) for fault in self.faults], dtype=np.float64)

    @cached_property
    def _lively(self) -> Flags:
        """The sensors that seldom repeat a value or, if there are none, all that are judged."""
        lively = self.profile.suspect_hold == 1
        return np.asarray(lively if lively.any() else self.profile.role == health.Role.MEASURED)

    @cached_property
    def _sensors_key(self) -> int:
        return _key("\n".join(self.sensors))

    def advance(self, states: Doubles, slots: Slots, times: Doubles, values: Doubles) -> Verdicts:
        """Judge rows in order, moving their assets' states on. The arguments are trusted."""
        at, singles = self.layout, states.view(np.float32)
        states[:, at.sensors_key][slots] = self._sensors_key
        runs = running(self.run_condition, self.sensors, values)
        reason, fresh, elapsed = clock.follow_clock(self.pace, states, slots, times, values, runs)
        slots, periods, apart = cadence.count_steps(
            self.pace, self._lively, states, at.cadence, slots, values, reason, fresh, elapsed
        )
        scaled, slack, causes, standstill = health.screen(
            self.profile, states, at.health, slots, values, periods, reason
        )
        errors = behaviour.find_errors(
            self.behaviour, singles, at.behaviour, slots, scaled, slack, reason, apart
        )
        trace = np.empty((1, *self.limits.usual.shape), dtype=np.float32)
        scores, worst, plain = score.track(
            self.limits, singles, at.score, slots, errors, slack, reason, fresh, standstill, trace
        )

        scratch = np.empty((1, len(self.projection)), dtype=np.float32)
        places, ages = features.locate(
            self.projection, singles, at.features, slots, errors, scores, fresh, scratch
        )
        units = self.map.search(places[:, : self.map.features])[0][0]
        names = naming.name_faults(
            self.signatures, singles, at.naming, slots, errors, slack, scores, ages, units, standstill
        )
        drifts = drift.follow_drift(
            self.paths, states, at.drift, slots, errors.filled, ages, fresh, elapsed, names.fault, standstill
        )
        state, alarms, alarm_fault, faulty_sensor, failed = conditions.decide(
            self.margin,
            self._fault_keys,
            states,
            at.conditions,
            slots,
            reason,
            scores,
            plain,
            names,
            drifts,
            causes,
        )
        expected, blamed = blame.explain(
            self.profile, self.behaviour, self.limits.single, errors, slack, scores, worst, drifts.fault
        )
        bmu, cluster, abnormal = _place(units, self.clusters, scores)
        return Verdicts(
            sensors=self.sensors,
            faults=self.faults,
            time=times,
            bmu=bmu,
            cluster=cluster,
            state=state,
            score=scores,
            abnormal=abnormal,
            fault=names.fault,
            confidence=names.confidence,
            runner_up=names.runner_up,
            runner_up_confidence=names.runner_up_confidence,
            drift_fault=drifts.fault,
            drift_progress=drifts.progress,
            drift_eta_s=drifts.eta[0],
            drift_eta_low_s=drifts.eta[1],
            drift_eta_high_s=drifts.eta[2],
            alarms=alarms,
            alarm_fault=alarm_fault,
            faulty_sensor=faulty_sensor,
            failed=failed,
            reason=reason,
            blamed=blamed,
            actual=values,
            expected=expected,
        )

    def adopt(self, old: Doubles) -> Doubles:
        """A state for this detector that keeps the clock and standing alarms of any other's."""
        at = self.layout
        state = np.zeros(at.size)
        same_sensors = old[at.sensors_key] == self._sensors_key
        kept = at.cadence if same_sensors else at.sensors_key
        state[:kept] = old[:kept]
        conditions.rename_standing_fault(state[at.conditions :], self._fault_keys)
        return state

    def failed_sensors(self, state: Doubles) -> dict[str, str]:
        causes = health.standing_causes(state[self.layout.health : self.layout.cadence])
        return {
            sensor: cause.name.lower() for sensor, cause in zip(self.sensors, causes, strict=True) if cause
        }


@jit
def _place(units: Slots, clusters: Codes, scores: Doubles) -> tuple[Codes, Codes, Flags]:
    """The unit and cluster of each judged row, and which rows are abnormal."""
    bmu, cluster = np.full(len(units), -1, np.int32), np.full(len(units), -1, np.int32)
    abnormal = np.zeros(len(units), np.bool_)
    for row in range(len(units)):
        if not np.isnan(scores[row]):
            bmu[row], cluster[row], abnormal[row] = units[row], clusters[units[row]], scores[row] > 1
    return bmu, cluster, abnormal


def _key(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))
