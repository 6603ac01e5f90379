"""A local clock's times to UTC, through the hour that it repeats and the hour that it skips."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.notes import Notes

_HOUR = 3600


class LocalClock:
    """Converts one column's times, block after block."""

    def __init__(self, zone: str, notes: Notes) -> None:
        self._zone = zone
        self._notes = notes
        # By series: the last time seen inside a repeated hour, and whether that was the hour's second pass.
        self._last: dict[object, tuple[float, bool]] = {}

    def to_utc(
        self, shown: NDArray[np.float64], rows: pl.Series, series: pl.Series | None, newest_first: bool
    ) -> NDArray[np.float64]:
        """`shown` is the clock's reading in seconds. `series` names each row's asset or tag."""
        if self._zone == "UTC":
            self._notes.add_general("Times without a zone were read as UTC. --timezone names another.")
            return shown
        self._notes.add_general(f"Times without a zone were read as {self._zone}, and are shown in UTC.")
        early, late = self._convert(shown, "earliest"), self._convert(shown, "latest")

        skipped = np.flatnonzero(np.isnan(early))
        if len(skipped):
            early[skipped] = late[skipped] = self._convert(shown[skipped] - 3 * _HOUR, "latest") + 3 * _HOUR
            remark = "the clock showed the hour skipped in spring in {rows}. Is the zone right?"
            self._notes.tally(remark, rows.gather(skipped).to_list())

        repeated = np.flatnonzero(early < late)
        owners = [None] * len(repeated) if series is None else series.gather(repeated).to_list()
        for row, owner in zip(repeated, owners, strict=True):
            before, second_pass = self._last.get(owner, (np.inf, False))
            step = before - shown[row] if newest_first else shown[row] - before
            second_pass = abs(step) < 2 * _HOUR and (second_pass or step <= 0)
            self._last[owner] = shown[row], second_pass
            if second_pass != newest_first:
                early[row] = late[row]
        remark = "the hour when clocks go back holds {rows}; their order told its two passes apart."
        self._notes.tally(remark, rows.gather(repeated).to_list())
        return early

    def _convert(self, shown: NDArray[np.float64], pass_: str) -> NDArray[np.float64]:
        moments = pl.Series((shown * 1e6).round().astype(np.int64)).cast(pl.Datetime("us"))
        zoned = moments.dt.replace_time_zone(self._zone, ambiguous=pl.Series([pass_]), non_existent="null")
        return np.asarray(zoned.dt.epoch("us").to_numpy() / 1e6)
