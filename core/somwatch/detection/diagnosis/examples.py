"""One label's examples, made ready for learning: its rows, its Gaussian, and plausible variations of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from somwatch.detection import parameters as p
from somwatch.detection.arrays import Doubles, Flags, Singles, padded
from somwatch.detection.diagnosis.evidence import Discriminants
from somwatch.detection.diagnosis.features import Spans
from somwatch.detection.history import end_to_end
from somwatch.detection.limits.charts import NO_LIMIT
from somwatch.detection.normal.gaussian import Gaussian, Moments
from somwatch.detection.normal.learning import Normal
from somwatch.detection.normal.residuals import Residuals
from somwatch.detection.offline import Runs
from somwatch.detection.sensors.profile import Profile
from somwatch.detection.series import ewma
from somwatch.recordings.recording import NORMAL, Recording


@dataclass(frozen=True)
class Examples:
    """The examples of one label, as the detector sees them."""

    runs: Runs
    residuals: Residuals
    scores: Doubles  # (rows,)
    labelled: Flags  # (rows,) judged, and carrying the label
    taught: Flags  # (rows,) the rows that stand for the label: for a fault, the abnormal ones
    evidence: Discriminants | None  # that counts toward the scores

    @classmethod
    def of(
        cls,
        label: str,
        excerpts: Sequence[Recording],
        profile: Profile,
        normal: Normal,
        evidence: Discriminants | None = None,
    ) -> "Examples":
        values, starts, labels = end_to_end(excerpts, len(profile.role))
        runs = Runs.validate(profile, values, starts)
        residuals, scores = _judge(normal, evidence, runs)
        labelled = (labels == label) & runs.judged
        taught = labelled if label == NORMAL else labelled & (scores > 1)
        if taught.sum() < max(3, p.VISIBLE * labelled.sum()):
            taught = np.zeros_like(taught)
        return cls(runs, residuals, scores, labelled, taught, evidence)

    def rows(self, chosen: Flags) -> tuple[Singles, Flags]:
        """Some rows' scaled readings, and where unbroken stretches of them start."""
        return self.residuals.temporal.readings[chosen], (self.runs.starts | ~np.roll(chosen, 1))[chosen]

    def settled(self) -> tuple[Singles, Flags]:
        """The rows of the later part of each example, when the control loops have responded."""
        place, count = self._places(self.labelled)
        return self.rows(self.labelled & (place > p.SETTLED * count) & self.taught.any())

    def onset(self) -> Singles:
        """The first abnormal rows of each example, before the control loops have responded."""
        return self.rows(self.taught & (self._places(self.taught)[0] <= p.ONSET_ROWS))[0]

    def _places(self, chosen: Flags) -> tuple[Doubles, Doubles]:
        """For each row: how many of its example's rows are chosen up to there, and in all."""
        run = np.cumsum(self.runs.starts) - 1
        count = np.bincount(run, chosen).astype(np.float64)
        return np.cumsum(chosen) - (np.cumsum(count) - count)[run], count[run]

    def features(self, normal: Normal, spans: Spans) -> Singles:
        """The features of the taught rows, and of some of them as single readings with no past."""
        single = self.runs[np.flatnonzero(self.taught)[::6]]
        single = replace(single, starts=np.ones_like(single.starts))
        in_runs = self.runs.features(spans, self.residuals, self.scores)
        return np.vstack(
            [in_runs[self.taught], single.features(spans, *_judge(normal, self.evidence, single))]
        )

    def variations(
        self, normal: Normal, spans: Spans, healthy: "Examples", offset: Doubles
    ) -> Iterator[Singles]:
        """Features of the same fault as it might also come: swinging the other way, stronger, or weaker."""
        readings = self.residuals.temporal.readings
        mean = readings[self.labelled].mean(axis=0)
        mirrored = np.where(self.labelled[:, None], 2 * mean - readings, readings)
        stronger = readings + p.STRONGER * ewma(readings, self.runs.starts, 15)
        varied = [(self.runs, scaled, self.labelled) for scaled in (mirrored, stronger)]
        count = min(len(healthy.runs), 300)
        for k, share in enumerate(p.WEAKER if offset.any() else ()):
            start = (len(healthy.runs) - count) * k // max(1, len(p.WEAKER) - 1)
            runs = healthy.runs[start : start + count]
            varied.append((runs, runs.scaled + share * offset, runs.judged))
        for runs, scaled, chosen in varied:
            variation = replace(runs, scaled=scaled.astype(np.float32))
            residuals, scores = _judge(normal, self.evidence, variation)
            yield variation.features(spans, residuals, scores)[chosen & (scores > 1)]

    def envelope(self, spans: Spans) -> Singles:
        """The least and most of each variance among the features, once an episode has lasted a while."""
        sensors = self.runs.scaled.shape[1]
        mature = self.taught & (self._places(self.taught)[0] > spans.fit)
        if mature.sum() < spans.feature_variance:
            return np.repeat(np.array([[-NO_LIMIT], [NO_LIMIT]], dtype=np.float32), 3 * sensors, axis=1)
        variances = self.runs.features(spans, self.residuals, self.scores)[mature, 2 * sensors :]
        least, most = np.quantile(variances, [0.05, 0.95], axis=0)
        margin = p.ENVELOPE_MARGIN + p.ENVELOPE_SHARE * (most - least)
        return np.array([least - margin, most + margin], dtype=np.float32)

    def signature(self, normal: Normal, spans: Spans) -> tuple[Singles, Singles, list[float], float]:
        """The fault's matrices and limit, as `Signatures` holds them."""
        residuals, usual = self.residuals, normal.gaussian
        floor = np.diag(usual.covariance(dynamic=True))

        def solve(moments: Moments) -> Gaussian:
            # A row of normal operation for each sensor makes a short example enough.
            return moments.plus(normal.moments, len(floor) / normal.moments.count).solve(normal.noise, floor)

        rows = self.labelled & self.taught.any()
        moments = residuals.temporal.moments(rows)
        errors = [np.zeros(1)]
        for block in (
            np.array_split(np.flatnonzero(rows & residuals.temporal.complete), 4) if rows.any() else ()
        ):
            held_out = np.isin(np.arange(len(rows)), block)
            matrix = _matrices(solve(moments.plus(residuals.temporal.moments(held_out), -1)))[0]
            squares = (
                np.hstack([residuals.temporal.readings[block], residuals.temporal.lagged[block]]) @ matrix
            ) ** 2
            errors.append(ewma(squares, block == block[:1], spans.fit).max(axis=1))
        limit = np.clip(2 * np.quantile(np.concatenate(errors), 0.75), *p.FIT_LIMITS)
        own = solve(moments)
        ratios = (
            own.dynamic_deviation / usual.dynamic_deviation,
            own.static_deviation / usual.static_deviation,
        )
        return *_matrices(own), [float(np.log(ratio).sum()) for ratio in ratios], float(limit)


def _judge(normal: Normal, evidence: Discriminants | None, runs: Runs) -> tuple[Residuals, Doubles]:
    residuals = runs.residuals(normal.gaussian, normal.models)
    scores = runs.scores(normal.limits, residuals)
    if evidence and len(evidence.faults):
        runs.weigh(evidence, residuals, scores)
    return residuals, scores.score


def _matrices(model: Gaussian) -> tuple[Singles, Singles]:
    """Matrices from [reading, lagged, 1], and from [reading, 1], to each sensor's residual."""
    sensors = len(model.mean)
    identity = np.eye(sensors)
    dynamic = np.vstack([identity, -model.predictor[:, :sensors]]) @ model.dynamic_precision[:, :sensors]
    static = np.vstack([identity, -model.mean]) @ model.static_precision[:, :sensors]
    return padded(dynamic * model.dynamic_deviation), padded(static * model.static_deviation)
