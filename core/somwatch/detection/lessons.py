"""One fault's examples, made ready for learning: its rows, its behaviour, and plausible variations of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from somwatch.detection.arrays import Doubles, Flags, Singles, padded
from somwatch.detection.behaviour import LAGS, Behaviour, Errors, Moments
from somwatch.detection.health import Profile
from somwatch.detection.history import end_to_end
from somwatch.detection.naming import MISFIT_SPAN
from somwatch.detection.normal import Normal
from somwatch.detection.rehearsal import Runs, running_mean
from somwatch.recordings.recording import NORMAL, Recording

VISIBLE = 0.1  # share of a fault's rows that must be abnormal for it to get a region
MISFIT_LIMITS = (10.0, 20.0)  # squared deviations: the least and most that a fault's limit may be
NORMAL_SHARE = 0.1  # of normal rows in a fault's behaviour, so that it also explains a milder case
WEAKER = (0.4, 0.15)  # shares of a steady fault's offset that line its path on the map


@dataclass(frozen=True)
class Lesson:
    """The examples of one label, as the detector sees them."""

    runs: Runs
    errors: Errors
    scores: Doubles  # (rows,)
    labelled: Flags  # (rows,) judged, and carrying the label
    taught: Flags  # (rows,) the rows that stand for the label: for a fault, the abnormal ones

    @classmethod
    def of(cls, label: str, examples: Sequence[Recording], profile: Profile, normal: Normal) -> "Lesson":
        values, starts, labels = end_to_end(examples, len(profile.role))
        runs = Runs.screen(profile, values, starts)
        errors = runs.errors(normal.behaviour)
        scores = runs.scores(normal.limits, errors)
        labelled = (labels == label) & (runs.reason == 0)
        taught = labelled if label == NORMAL else labelled & (scores > 1)
        if taught.sum() < max(3, VISIBLE * labelled.sum()):
            taught = np.zeros_like(taught)
        return cls(runs, errors, scores, labelled, taught)

    def rows(self, chosen: Flags) -> tuple[Singles, Flags]:
        """Some rows' scaled readings, and where unbroken stretches of them start."""
        return self.errors.filled[chosen], (self.runs.starts | ~np.roll(chosen, 1))[chosen]

    def settled(self) -> tuple[Singles, Flags]:
        """The rows of the later part of each example, when the control loops have responded."""
        place, count = self._places(self.labelled)
        return self.rows(self.labelled & (place > 0.4 * count) & self.taught.any())

    def onset(self) -> Singles:
        """The first abnormal rows of each example, before the control loops have responded."""
        return self.rows(self.taught & (self._places(self.taught)[0] <= 3))[0]

    def _places(self, chosen: Flags) -> tuple[Doubles, Doubles]:
        """For each row: how many of its example's rows are chosen up to there, and in all."""
        run = np.cumsum(self.runs.starts) - 1
        count = np.bincount(run, chosen).astype(np.float64)
        return np.cumsum(chosen) - (np.cumsum(count) - count)[run], count[run]

    def features(self, normal: Normal) -> Singles:
        """The features of the taught rows, and of some of them as single readings with no past."""
        single = self.runs[np.flatnonzero(self.taught)[::6]]
        single = replace(single, starts=np.ones_like(single.starts))
        errors = single.errors(normal.behaviour)
        return np.vstack(
            [
                self.runs.features(self.errors, self.scores)[self.taught],
                single.features(errors, single.scores(normal.limits, errors)),
            ]
        )

    def variations(self, normal: Normal, calm: "Lesson", offset: Doubles) -> Iterator[Singles]:
        """Features of the same fault as it might also come: swinging the other way, stronger, or weaker."""
        filled = self.errors.filled
        mean = filled[self.labelled].mean(axis=0)
        mirrored = np.where(self.labelled[:, None], 2 * mean - filled, filled)
        slow = running_mean(filled, self.runs.starts, 15)
        for scaled in (mirrored, filled + 1.5 * slow):
            yield _abnormal_features(
                normal, replace(self.runs, scaled=scaled.astype(np.float32)), self.labelled
            )
        if offset.any():
            count = min(len(calm.labelled), 300)
            for k, share in enumerate(WEAKER):
                start = (len(calm.labelled) - count) * k // max(1, len(WEAKER) - 1)
                runs = calm.runs[start : start + count]
                runs = replace(runs, scaled=(runs.scaled + share * offset).astype(np.float32))
                yield _abnormal_features(normal, runs, runs.reason == 0)

    def signature(self, normal: Normal) -> tuple[Singles, Singles, list[float], float]:
        """The fault's matrices and limit, as `Signatures` holds them."""
        sensors = len(normal.noise)
        floor = np.diag(np.linalg.inv(normal.behaviour.moving_precision[:, :sensors].astype(np.float64)))

        def solve(moments: Moments) -> Behaviour:
            rows = max(NORMAL_SHARE * moments.count, sensors)
            return moments.plus(normal.moments, rows / normal.moments.count).solve(normal.noise, floor)

        rows = self.labelled & self.taught.any()
        moments = Moments.of(self.errors, rows)
        misfits = [np.zeros(1)]
        for block in (
            np.array_split(np.flatnonzero(rows & (self.errors.depth == LAGS)), 4) if rows.any() else ()
        ):
            held_out = np.isin(np.arange(len(rows)), block)
            matrix = _matrices(solve(moments.plus(Moments.of(self.errors, held_out), -1)))[0]
            squares = (np.hstack([self.errors.filled[block], self.errors.past[block]]) @ matrix) ** 2
            misfits.append(running_mean(squares, block == block[:1], MISFIT_SPAN).max(axis=1))
        limit = np.clip(2 * np.quantile(np.concatenate(misfits), 0.75), *MISFIT_LIMITS)
        own, usual = solve(moments), normal.behaviour
        spreads = (own.moving_spread / usual.moving_spread, own.alone_spread / usual.alone_spread)
        return *_matrices(own), [float(np.log(spread).sum()) for spread in spreads], float(limit)


def _abnormal_features(normal: Normal, runs: Runs, chosen: Flags) -> Singles:
    errors = runs.errors(normal.behaviour)
    scores = runs.scores(normal.limits, errors)
    return runs.features(errors, scores)[chosen & (scores > 1)]


def _matrices(model: Behaviour) -> tuple[Singles, Singles]:
    """Matrices from [reading, past, 1], and from [reading, 1], to each sensor's error given the others."""
    sensors = len(model.mean)
    identity = np.eye(sensors)
    moving = np.vstack([identity, -model.predictor[:, :sensors]]) @ model.moving_precision[:, :sensors]
    alone = np.vstack([identity, -model.mean]) @ model.alone_precision[:, :sensors]
    return padded(moving * model.moving_spread), padded(alone * model.alone_spread)
