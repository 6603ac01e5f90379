"""Reporting times that repeat, run backwards, or lie far from their neighbours. No row is changed."""

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings.notes import Notes
from somwatch.recordings.recording import rows_by_asset

_FAR = 180 * 86_400  # seconds
_HOUR = 3600


class Timeline:
    """Follows each asset's times through the blocks of a table."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._last: dict[str, tuple[NDArray[np.float64], NDArray[np.int64]]] = {}

    def check(
        self, times: NDArray[np.float64], assets: NDArray[np.object_] | None, rows: NDArray[np.int64]
    ) -> None:
        for asset, own in rows_by_asset(assets).items():
            earlier_times, earlier_rows = self._last.get(asset, (times[:0], rows[:0]))
            run, numbers = (
                np.concatenate([earlier_times, times[own]]),
                np.concatenate([earlier_rows, rows[own]]),
            )
            self._last[asset] = run[-2:], numbers[-2:]
            steps = np.diff(run)
            if (steps > 0).all():
                continue
            stray = (np.abs(steps[:-1]) > _FAR) & (np.abs(steps[1:]) > _FAR) & (steps[:-1] * steps[1:] < 0)
            self._notes.tally(
                "the date is months or years from its neighbours' in {rows}.", numbers[1:-1][stray].tolist()
            )
            steps[:-1][stray] = steps[1:][stray] = np.nan
            steps[: len(earlier_times) // 2] = np.nan  # counted with the block before
            forward = steps[steps > 0]
            usual = np.median(forward) if len(forward) else 0
            clock_change = (steps < 0) & (np.abs(steps + _HOUR - usual) < 1)
            for remark, found in (
                (
                    "the time repeats in {rows}. If the file holds several machines, give --asset-column.",
                    steps == 0,
                ),
                (
                    "the time steps back an hour at {rows}, as when clocks go back. Give --timezone.",
                    clock_change,
                ),
                (
                    "the time steps back at {rows}; late readings are judged apart. If the file holds "
                    "several machines or tags, give --asset-column or --tag-column.",
                    (steps < 0) & ~clock_change,
                ),
            ):
                self._notes.tally(remark, numbers[1:][found].tolist())
