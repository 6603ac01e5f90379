"""One cell of time for each row, from however many columns hold it, and whether as a moment or a period."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from somwatch.recordings.notes import Notes
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import CLOCK, INTERVAL, TIME, bracketed
from somwatch.recordings.table import Block, Table, as_text
from somwatch.recordings.times import SERIAL_EPOCH, TimeReader
from somwatch.recordings.zones import stated_zone, zone_in

# Most times, told from a period at a glance.
_LONE = re.compile(r"[0-9./-]{10}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?Z?")


@dataclass(frozen=True)
class TimeColumns:
    """The columns that together give a time.

    Attributes:
        name: The time, or its date, or its year.
        clock: The time of day, where it stands apart.
        parts: By `month`, `day`, `yearday`, `hour`, `minute` and `second`, the column that counts it.
        zone: A column that gives each row's zone.
    """

    name: str
    clock: str | None = None
    parts: Mapping[str, str] = field(default_factory=dict, hash=False)
    zone: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.name, *self.parts.values(), self.clock, self.zone) if name]

    def cells(self, block: Block) -> pl.Series:
        if len(self.names) == 1:
            return block[self.name]
        text = self._date(block)
        if self.clock:
            text += " " + as_text(block[self.clock]).str.replace(CLOCK, "${1}")
        elif "hour" in self.parts:
            hour, minute, second = (self._part(block, part) for part in ("hour", "minute", "second"))
            if "minute" not in self.parts and (hour > 24).any():  # 0630
                hour, minute = hour // 100, hour % 100
            text += " " + _digits(hour) + ":" + _digits(minute) + ":" + _digits(second)
        if self.zone:
            text += " " + as_text(block[self.zone]).str.replace(".*/.*", "")
        return as_text(text).alias(self.name)

    def _date(self, block: Block) -> pl.Series:
        if not self.parts.keys() & {"day", "yearday"}:
            dates = as_text(block[self.name])
            if (self.clock or self.parts) and (counted := dates.str.contains(r"^[3-7][0-9]{4}$")).any():
                days = (_whole(dates).zip_with(counted, pl.Series([0])) - SERIAL_EPOCH).cast(pl.Date)
                dates = as_text(days).zip_with(counted, dates)
            return dates.str.replace(r"[ T]00:00(?::00[.0]*)?$", "") if self.clock or self.parts else dates
        year = _whole(block[self.name])
        year = _digits(year + (year < 100).cast(pl.Int64) * 1900 + (year < 70).cast(pl.Int64) * 100)
        if "yearday" in self.parts:
            dates = year + "-" + _digits(self._part(block, "yearday"))
            return as_text(dates.str.to_date("%Y-%j", strict=False))
        month = as_text(block[self.parts["month"]]).str.replace(r"[.,]0+$", "").str.zfill(2)
        return year + "-" + month + "-" + _digits(self._part(block, "day"))

    def _part(self, block: Block, part: str) -> pl.Series:
        return (
            _whole(block[self.parts[part]])
            if part in self.parts
            else pl.zeros(len(block), pl.Int64, eager=True)
        )

    def reader(
        self,
        table: Table,
        options: ReadOptions,
        notes: Notes,
        everything: Callable[[], Iterable[pl.Series]],
        unit: str = "",
    ) -> TimeReader:
        stated = stated_zone(table, self.name, self.clock, self.parts.get("hour"))
        if self.zone and (named := {cell for cell in table.sample(self.zone) if "/" in cell}):
            if len(named) > 1:
                raise notes.error("it names several zones. Export one at a time.", column=self.zone)
            stated = zone_in(named.pop())
        return TimeReader(options, notes, everything, unit or time_unit(table, self.name), stated)


def time_unit(table: Table, name: str) -> str:
    """The unit of a column of elapsed time, as in `time [min]` or `time_min`."""
    suffix = re.fullmatch(r"[a-z]+[ _]([a-z]+)", name.lower())
    return (table.units.get(name) or bracketed(name) or (suffix[1] if suffix else "")).lower()


def _whole(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.replace(r"[.,]0+$", "").cast(pl.Int64, strict=False)


def _digits(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.zfill(2)


def are_periods(cells: pl.Series) -> bool:
    """Whether cells give a start and an end. In 06:00-07:00, an end changes as no offset from UTC does."""
    texts = cells.drop_nulls().head(200).cast(pl.String).to_list()
    periods = []
    for seen, cell in enumerate(texts, start=1):
        if (
            len(cell) > 16
            and not _LONE.fullmatch(cell)
            and (found := re.match(INTERVAL, " ".join(cell.split())))
        ):
            periods.append(found)
        elif 2 * (seen - len(periods)) >= len(texts):
            break
    if 2 * len(periods) <= len(texts):
        return False
    if not all(re.match(TIME, found[0].lower()) for found in periods):
        return True
    ends = {found[2].zfill(5) for found in periods if found[2]}
    starts = {found[1][-5:].strip().zfill(5) for found in periods if found[1]}
    return max(ends, default="") > "14:00" or (len(ends) > 2 and 2 * len(ends & starts) > len(ends))


def period_ends(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each period's start and end. A cell that is no period is its own start."""
    text = as_text(cells).str.replace_all(r"\s+", " ")
    start, end, first, last = text.str.extract_groups(INTERVAL).struct.unnest()
    start, end = start.fill_null(first).fill_null(text), end.fill_null(last).fill_null("")
    return start.str.replace_all("[()]", "").alias(text.name), end.str.replace_all("[()]", "").alias(
        text.name
    )
