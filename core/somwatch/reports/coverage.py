"""When a model judged more loosely than usual: in unfamiliar conditions, or for want of a baseline."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from somwatch.detection.verdicts import PROCESS, BaselineUse, State, Verdicts
from somwatch.recordings.notes import listed, percent
from somwatch.recordings.recording import DEFAULT_ASSET

OFTEN = 0.1  # of the judged readings: from here on, unfamiliar conditions are a warning


@dataclass(frozen=True)
class Coverage:
    """Shares are of the judged readings.

    Attributes:
        unfamiliar_share: Those taken in conditions outside the learned range.
        unfamiliar: The same by the condition that was furthest outside, commonest first.
        need_baseline: Assets with an alarm for being off in the same way since their first reading.
        fleet_baseline: Other assets with no baseline of their own, whose limits were therefore wider.
    """

    unfamiliar_share: float
    unfamiliar: dict[str, float]
    need_baseline: tuple[str, ...]
    fleet_baseline: tuple[str, ...]

    def warnings(self) -> Iterator[str]:
        if self.unfamiliar_share >= OFTEN:
            yield f"{self._unfamiliar()} Train on a history that covers these conditions."
        if self.need_baseline:
            yield (
                f"These assets need a baseline: {listed(self.need_baseline, 20)}. Each has been off since "
                "its first reading. If it was healthy then, `somwatch baseline` learns how it differs."
            )

    def notes(self) -> Iterator[str]:
        if 0 < self.unfamiliar_share < OFTEN:
            yield self._unfamiliar()
        if self.fleet_baseline:
            yield (
                "These assets have no baseline, so they were judged against the fleet's, with wider "
                f"limits: {listed(self.fleet_baseline, 20)}."
            )

    def _unfamiliar(self) -> str:
        return (
            f"{percent(self.unfamiliar_share)} of the judged readings were in unfamiliar conditions "
            f"({listed(self.unfamiliar, 3)}), where only larger changes raise an alarm."
        )


class CoverageTally:
    """Adds up verdicts as they come, so that none has to be kept."""

    def __init__(self) -> None:
        self._judged = 0
        self._unfamiliar: Counter[str] = Counter()
        self._needing: set[str] = set()
        self._on_fleet: set[str] = set()

    def add(self, verdicts: Verdicts, assets: NDArray[np.object_] | None) -> None:
        def owners(rows: NDArray[np.bool_]) -> list[str]:
            return [DEFAULT_ASSET] * bool(rows.any()) if assets is None else assets[rows].tolist()

        judged = verdicts.state < State.STOPPED
        self._judged += int(judged.sum())
        counts = np.bincount(verdicts.unfamiliar[judged & (verdicts.unfamiliar >= 0)]).tolist()
        self._unfamiliar += Counter(dict(zip(verdicts.sensors, counts, strict=False)))
        alarmed = verdicts.alarms & int(PROCESS) != 0
        self._needing.update(owners(alarmed & (verdicts.baseline == BaselineUse.NEEDED)))
        self._on_fleet.update(owners(verdicts.baseline == BaselineUse.FLEET))

    def result(self) -> Coverage:
        return Coverage(
            unfamiliar_share=self._unfamiliar.total() / max(self._judged, 1),
            unfamiliar={name: rows / self._judged for name, rows in self._unfamiliar.most_common()},
            need_baseline=tuple(sorted(self._needing)),
            fleet_baseline=tuple(sorted(self._on_fleet - self._needing)),
        )
