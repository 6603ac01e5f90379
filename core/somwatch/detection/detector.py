"""The detector: the steps that one reading goes through, in the order of docs/method.md."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Codes, Doubles, Flags, Singles, Slots
from somwatch.detection.decisions import decide
from somwatch.detection.diagnosis.evidence import Discriminants, weigh_evidence
from somwatch.detection.diagnosis.features import Spans, project_features
from somwatch.detection.diagnosis.naming import Signatures, name_faults
from somwatch.detection.findings import Findings
from somwatch.detection.limits.charts import ControlLimits, score_charts
from somwatch.detection.normal.blame import explain
from somwatch.detection.normal.first_readings import baseline_use
from somwatch.detection.normal.gaussian import Gaussian
from somwatch.detection.normal.local_models import LocalModels, mix_units
from somwatch.detection.normal.residuals import Residuals, find_innovations
from somwatch.detection.past_alarms import join_past
from somwatch.detection.prognosis.forecast import Growth
from somwatch.detection.prognosis.progress import Paths, follow_drift
from somwatch.detection.sensors.dead_tags import find_dead_tags
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.sensors.validation import Cause, validate
from somwatch.detection.state import Sizes, StateLayout, name_key
from somwatch.detection.timing.run_condition import Alternatives
from somwatch.detection.timing.sampling import Sampling, take_steps
from somwatch.detection.timing.timeline import follow_time
from somwatch.detection.verdicts import Verdicts
from somwatch.som import Map
from somwatch.som.compiled import Trusted, kernel, share_compiling

# After installing, a second core compiles the last steps while this process works through the first.
begin_compiling = partial(share_compiling, follow_drift, "somwatch.detection.last_steps_first")


@dataclass(frozen=True)
class Detector:
    """Everything that judging a reading needs. It holds no state: each asset's is passed in."""

    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    run_condition: Alternatives
    sampling: Sampling
    spans: Spans
    profile: Profile
    gaussian: Gaussian
    models: LocalModels
    limits: ControlLimits
    fleet: Singles  # (sensors + 1,) the looseness of limits for an asset with no baseline
    margin: float  # the score that counts toward an alarm
    projection: Singles  # (features, axes), padded
    map: Map
    clusters: Codes  # (units,)
    evidence: Discriminants
    signatures: Signatures
    paths: Paths
    growth: Growth

    def advance(
        self,
        states: Doubles,
        slots: Slots,
        times: Doubles,
        values: Doubles,
        found: Findings | None = None,
        calls: Trusted | None = None,
    ) -> Verdicts:
        """Judge rows in order, moving their assets' states on.

        The arguments are trusted to be contiguous, writable, and of the right types and shapes. Each step
        is given its part of the model, then its part of the state, then what earlier steps found,
        and last its own part of `found`. The verdicts' columns are among those arrays. Only steps touch
        the arrays' contents, so `calls` may note them and make them later.
        """
        states = self.layout.lines(states)
        at, singles, spans = self.layout.offsets, states.view(np.float32), self.spans
        found, calls = found or self.findings(len(values)), calls or self._trusted
        step = calls.fill
        # fmt: off

        # 1. Time
        lines, reason, starts, elapsed, periods, interval = follow_time(
            self.sampling, self.run_condition, self.sensors,
            states, at, slots, times, values, calls, found.order,
        )

        # 2. Sensor health
        valid = step(
            validate, self.profile,
            states, at.sensor, lines, values, periods, reason,
            into=found.valid,
        )
        slots, apart = step(
            take_steps, self.sampling,
            states, at.sampling, lines, periods, reason, starts,
            valid.discredited, valid.scaled, valid.tolerance,
            into=found.steps,
        )
        as_sent = step(
            mix_units, self.models,
            valid.scaled, False, valid.scaled, valid.tolerance, valid.unheld,
            into=found.local,
        )
        step(
            find_dead_tags, self.profile, self.limits.shewhart,
            states, at.held, slots, values, as_sent,
            into=valid,
        )

        # 3. Residuals
        temporal = step(
            find_innovations, self.gaussian,
            singles, at.residual, slots, valid.scaled, valid.tolerance, reason, apart,
            into=found.temporal,
        )
        local = step(
            mix_units, self.models,
            temporal.readings, True, valid.scaled, valid.tolerance, reason,
            into=found.local,
        )
        residuals = Residuals(temporal, local)

        # 4. Control charts
        scores = step(
            score_charts, self.limits, self.fleet,
            singles, at.chart, slots, residuals, valid, reason, starts, found.statistics,
            into=found.scores,
        )
        shown = step(
            weigh_evidence, self.evidence,
            singles, at.evidence, slots, residuals, starts, valid.baseline_rows, self._overall, scores,
            into=found.shown,
        )
        baseline = step(
            baseline_use, self._overall > 1,
            singles, at.first, slots, valid, local.static, scores,
            into=found.baseline,
        )

        # 5. Diagnosis
        features = step(
            project_features, self.projection, self.signatures.envelope, spans,
            singles, at.feature, slots, residuals, valid.tolerance, scores.score, starts, found.last_features,
            into=found.features,
        )
        units = step(
            _match, self.map,
            features.coordinates[:, : self.map.features],
            into=found.units,
        )
        diagnosis = step(
            name_faults, self.signatures, spans,
            singles, at.naming, slots, residuals, valid, scores.score, features, shown, units,
            into=found.diagnosis,
        )

        # 6. Prognosis
        drift = step(
            follow_drift, self.paths, self.growth, spans, self.sampling.period,
            states, at.drift, at.trend, slots,
            temporal.readings, valid, scores, features, starts, elapsed, periods, diagnosis.fault,
            into=found.drift,
        )

        # 7. Delays
        decisions = step(
            decide, self.margin, self._judged_sensors, self.fault_keys, self.limits.shewhart,
            states, at.alarm, at.course, slots, reason, starts, local, scores, diagnosis, drift, valid,
            into=found.decisions,
        )
        past, past_alarm = step(
            join_past, self.sampling.period,
            states, at.past, slots, times, periods, scores.outlier, decisions,
            into=found.past,
        )

        # 8. Blame
        explanation = step(
            explain, self.profile, self.models, self.limits.shewhart,
            states, at.sensor, slots, values, valid, residuals, scores, drift.fault,
            into=found.explanation,
        )
        bmu, cluster, abnormal = step(
            _place, self.clusters,
            units, scores.score,
            into=found.places,
        )

        # fmt: on
        return Verdicts(
            sensors=self.sensors,
            faults=self.faults,
            time=times,
            interval=interval,
            bmu=bmu,
            cluster=cluster,
            score=scores.score,
            abnormal=abnormal,
            drift_fault=drift.fault,
            drift_progress=drift.progress,
            drift_eta_s=drift.eta[0],
            drift_eta_low_s=drift.eta[1],
            drift_eta_high_s=drift.eta[2],
            reason=reason,
            past=past,
            past_alarm=past_alarm,
            unfamiliar=scores.unfamiliar,
            baseline=baseline,
            actual=values,
            **diagnosis._asdict(),
            **decisions._asdict(),
            **explanation._asdict(),
        )

    def findings(self, rows: int) -> Findings:
        return Findings.new(rows, self.layout.sizes, self.projection.shape[1])

    @cached_property
    def layout(self) -> StateLayout:
        return StateLayout.of(Sizes(len(self.sensors), len(self.faults), len(self.limits.span)))

    @cached_property
    def _trusted(self) -> Trusted:
        begin_compiling()
        return Trusted()

    @cached_property
    def _overall(self) -> float:
        return float(self.fleet[-1])

    @cached_property
    def fault_keys(self) -> Doubles:
        return np.array([name_key(fault) for fault in self.faults], dtype=np.float64)

    @cached_property
    def _judged_sensors(self) -> int:
        return int(self.profile.judged.sum())

    def failed_sensors(self, state: Doubles) -> dict[str, str]:
        fields = self.layout.fields(state)
        dead = Cause.STUCK * (fields["held"]["doubt"] > p.FROZEN_ROWS)
        causes = zip(
            self.sensors, np.where(fields["sensor"]["cause"], fields["sensor"]["cause"], dead), strict=True
        )
        return {sensor: Cause(int(cause)).name.lower() for sensor, cause in causes if cause}


def _match(som: Map, coordinates: Singles, units: Slots) -> None:
    units[:] = som.search(coordinates)[0][0]


@kernel
def _place(clusters: Codes, units: Slots, scores: Doubles, found: tuple[Codes, Codes, Flags]) -> None:
    """The unit and cluster of each judged row, and which rows are abnormal."""
    bmu, cluster, abnormal = found
    for row in range(len(units)):
        if not np.isnan(scores[row]):
            bmu[row], cluster[row], abnormal[row] = units[row], clusters[units[row]], scores[row] > 1
