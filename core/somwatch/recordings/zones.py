"""A local clock's times to UTC, through the hour that it repeats and the hour that it skips."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.table import Table

_HOUR = 3600
_NAME = r"[A-Z][A-Za-z]+(?:/[A-Z][\w+-]+){1,2}"
_OFFSET = r"(?i:(?:utc|gmt) ?|(?<![\w:]))([-+\u2212]) ?([01]?[0-9])(?::?([0-5][0-9])|(\.[0-9]+))?(?![\w:])"
_UNIVERSAL = r"(?i)(?<![a-z])(?:utc|gmt|zulu)(?![a-z])|(?-i:UTC)|\(z\)"
_ABBREVIATED = (
    r"(?<![A-Za-z])(?:(?!DST)[A-Z][SD]T|[CEW]ES?T|(?:A[CEKW]|NZ|SA)[SD]T|MES?Z|MSK|HKT|SGT|BRT)(?![A-Za-z])"
    r"|(?:Standard|Daylight|Eastern|Central|Mountain|Pacific) Time"
)
_ABOUT_ZONE = r"(?i)time[ _]?zone|zeitzone|\btz\b|(?:utc|gmt)[ _]?offset|\btimes?(?:tamps)? (?:are|in)\b"


@dataclass(frozen=True)
class StatedZone:
    """The zone that a table states, in the words `text`.

    Attributes:
        zone: An IANA name, or seconds east of UTC. None if the words do not settle the summer's offset.
    """

    text: str
    zone: str | float | None


def stated_zone(table: Table, *columns: str | None) -> StatedZone | None:
    """From the headings of a time's columns, or else from the details above the table."""
    texts = [f"{name} {table.units.get(name, '')}".strip() for name in columns if name]
    for row, below in pairwise([*table.above, ()]):
        for k, cell in enumerate(row):
            if found := re.search(_ABOUT_ZONE, cell):
                beside = " ".join([cell[found.end() :], *row[k + 1 : k + 3]]).strip(" :=")
                # Under such a name, a bare number is hours.
                texts += [re.sub(r"^(?=[0-9][0-9.:]*$)", "+", text) for text in (beside, *below[k : k + 1])]
    return next(filter(None, map(zone_in, texts)), None)


def zone_in(text: str) -> StatedZone | None:
    for name in re.findall(_NAME, text):
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return StatedZone(text, ZoneInfo(name).key)
    # Windows names a zone by its winter offset and its cities.
    if re.search(r"\((?:UTC|GMT)[-+0-9:]*\) (?!Coordinated)[A-Z]", text):
        return StatedZone(text, None)
    if found := re.search(_OFFSET, text):
        sign, hours, minutes, fraction = found.groups("0")
        east = (int(hours) + float(fraction)) * _HOUR + int(minutes) * 60
        return StatedZone(text, east if sign == "+" else -east)
    if re.search(rf"{_ABBREVIATED}|(?i:utc|gmt) ?0?[1-9][0-9]?:[0-9]", text):  # or an offset without its sign
        return StatedZone(text, None)
    return StatedZone(text, 0.0) if re.search(_UNIVERSAL, text) else None


class LocalClock:
    """Converts one column's times, block after block."""

    def __init__(self, zone: str, stated: StatedZone | None, notes: Notes) -> None:
        """What the table states comes before `zone`, which is the user's."""
        self._zone = stated.zone if stated and isinstance(stated.zone, str) else zone
        self._stated = stated
        self._notes = notes
        # By series: the last time seen inside a repeated hour, and whether that was the hour's second pass.
        self._last: dict[object, tuple[float, bool]] = {}

    def to_utc(
        self, shown: NDArray[np.float64], rows: pl.Series, series: pl.Series | None, newest_first: bool
    ) -> NDArray[np.float64]:
        """`shown` is the clock's reading in seconds. `series` names each row's asset or tag."""
        stated = self._stated
        if stated and stated.zone is not None:
            if stated.zone:
                self._notes.add(f"times were read in the zone that it states: {quoted(stated.text)}.")
            if isinstance(stated.zone, float):
                return shown - stated.zone
        elif self._zone != "UTC":
            self._notes.add_general(f"Times without a zone were read as {self._zone}, and are shown in UTC.")
        elif stated:
            problem = (
                f"{quoted(stated.text)} does not settle the offset from UTC. Name the zone with --timezone."
            )
            raise self._notes.error(problem)
        else:
            self._notes.add_general("Times without a zone were read as UTC. --timezone names another.")
            return shown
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
