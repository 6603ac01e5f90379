"""Cells to seconds since the epoch."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch.recordings.aligned_times import aligned_text, from_aligned
from somwatch.recordings.headings import words
from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import COMPACT_TIME, TIME, UNIVERSAL_ZONES, is_number
from somwatch.recordings.table import as_text
from somwatch.recordings.zones import LocalClock, StatedZone
from somwatch.values import epoch_seconds, is_moment, number

Seconds = NDArray[np.float64]
_Scale = tuple[Callable[[Seconds], Seconds], bool]  # from numbers to seconds, and whether those are UTC

DAY = 86_400
_EPOCH_COUNT = 3e8  # a column of larger numbers counts from 1970: in seconds, this is 1979
SERIAL_EPOCH = 25_569  # 1970-01-01 in a spreadsheet's count of days
_SECONDS_IN = {
    "ms": 1e-3,
    "s": 1,
    "sec": 1,
    "min": 60,
    "h": 3600,
    "hr": 3600,
    "hours": 3600,
    "d": DAY,
    "days": DAY,
}
_MONTHS = {
    name: str(number)
    for number, names in enumerate(
        ["jan jän ene gen", "feb fév fev", "mar mär mrz mrt maa", "apr avr abr", "may mai maj mag mei",
         "jun juin giu", "jul juil lug", "aug aoû aou ago", "sep set", "oct okt ott out", "nov marr",
         "dec dez déc des dic"], start=1,
    )
    for name in names.split()
}  # fmt: skip


class TimeReader:
    """Reads the blocks of one time column.

    Attributes:
        newest_first: Whether the first block ran backwards.
    """

    def __init__(
        self,
        options: ReadOptions,
        notes: Notes,
        everything: Callable[[], Iterable[pl.Series]],
        unit: str = "",
        stated: StatedZone | None = None,
    ) -> None:
        """`everything` gives the whole column, should the first dates not show which part is the day."""
        self.newest_first = False
        self._options = options
        self._notes = notes
        self._everything = everything
        self._unit = unit
        self._day_first = options.day_first
        self._clock = LocalClock(options.timezone, stated, notes)
        self._zone_known = options.timezone != "UTC" or bool(stated and stated.zone is not None)
        self._started = False
        self._scale: _Scale | None = None

    def read(self, cells: pl.Series, rows: pl.Series, series: pl.Series | None = None) -> Seconds:
        """Seconds, NaN where a cell is no time. `series` names each row's asset or tag."""
        return self._to_utc(*self._as_shown(cells, rows), rows, series)

    def read_aligned(
        self, codes: NDArray[np.uint8], rows: pl.Series, series: pl.Series | None
    ) -> Seconds | None:
        """As `read`, from (rows, bytes) of cells that are all written alike. None if they are not."""
        found = None if self._options.time_format or self._scale else from_aligned(codes, self._day_first)
        return found and self._to_utc(*found, rows, series)

    def _to_utc(self, shown: Seconds, offset: Seconds, rows: pl.Series, series: pl.Series | None) -> Seconds:
        shown[~is_moment(shown)] = np.nan
        if not self._started:
            steps = np.diff(shown)
            self.newest_first = (steps < 0).sum() > 4 * (steps > 0).sum() + 1
            self._started = True
        local = np.isnan(offset) & ~np.isnan(shown)
        if local.all():
            return self._clock.to_utc(shown, rows, series, self.newest_first)
        times = shown - offset
        if local.any():
            pick = pl.Series(local)
            owners = None if series is None else series.filter(pick)
            times[local] = self._clock.to_utc(shown[local], rows.filter(pick), owners, self.newest_first)
        return times

    def _as_shown(self, cells: pl.Series, rows: pl.Series) -> tuple[Seconds, Seconds]:
        """What the clock showed, and its offset from UTC: NaN where the cell does not give one."""
        if cells.dtype == pl.Duration:
            return _seconds(cells.dt.total_microseconds()), np.zeros(len(cells))
        if cells.dtype in (pl.Datetime, pl.Date):
            return _from_datetimes(cells)
        text = as_text(cells)
        if pattern := self._options.time_format:
            try:
                return _from_datetimes(text.str.to_datetime(pattern, strict=False))
            except pl.exceptions.PolarsError:
                raise InputError(
                    f"{pattern!r} is not a pattern of a date, such as '%d/%m/%Y %H:%M'."
                ) from None
        if not self._started:
            self._scale = self._find_scale(text)
        if self._scale:
            to_seconds, zoned = self._scale
            seconds = to_seconds(_as_numbers(text))
            # A spreadsheet's fraction of a day is good to a millisecond at best.
            return (seconds, np.zeros(len(text))) if zoned else (seconds.round(3), np.full(len(text), np.nan))
        codes = aligned_text(text)
        return (None if codes is None else from_aligned(codes, self._day_first)) or self._from_text(
            text, rows
        )

    def _find_scale(self, text: pl.Series) -> _Scale | None:
        """For a column of numbers, what they count. Their size tells."""
        sample = text.filter(text != "").head(200)
        if 2 * sum(map(is_number, sample.head(9))) <= min(len(sample), 9):
            return None
        if sample.str.contains(f"{COMPACT_TIME.replace('(.*)', '')}|{TIME}").all():
            return None
        numbers = _as_numbers(sample)
        numbers = numbers[np.isfinite(numbers)]
        size = np.median(numbers) if len(numbers) else 0
        if size > _EPOCH_COUNT:
            return epoch_seconds, True
        steps = np.abs(np.diff(np.unique(numbers)))
        in_days = "dat" in text.name.lower() + self._unit or (
            len(steps) and np.median(steps) < 0.05 and not self._unit
        )
        if 32_874 < size < 73_050 and in_days:  # 1990 to 2099
            self._notes.add(f"{quoted(text.name)} was read as a spreadsheet's count of days.")
            return lambda days: (days - SERIAL_EPOCH) * DAY, False
        unit = self._unit if self._unit in _SECONDS_IN else "s"
        self._notes.add(
            f"{quoted(text.name)} was read as time elapsed, in {unit}, and is shown from 1970-01-01."
        )
        return lambda elapsed: elapsed * _SECONDS_IN[unit], True

    def _from_text(self, text: pl.Series, rows: pl.Series) -> tuple[Seconds, Seconds]:
        parts = _split(text)
        day_first = True
        if parts["unclear"].any():
            day_first = self._settle_order(parts, text, rows)
        zone, sign = pl.col("zone"), pl.col("sign")
        east = pl.col("offset_hours") * 3600.0 + pl.col("offset_minutes").fill_null(0) * 60
        universal = pl.when(zone.is_in(UNIVERSAL_ZONES)).then(0.0)
        offset = parts.select(
            pl.when(sign == "-").then(-east).when(sign == "+").then(east).otherwise(universal)
        )
        unknown = parts["zone"].is_not_null() & offset.to_series().is_null()
        if not self._zone_known and unknown.any():
            at = int(unknown.arg_true()[0])
            problem = f"{quoted(text[at])} abbreviates its zone. Name the zone with --timezone."
            raise self._notes.error(problem, rows[at], text.name)
        return _assemble(parts, day_first), offset.to_series().to_numpy()

    def _settle_order(self, parts: pl.DataFrame, text: pl.Series, rows: pl.Series) -> bool:
        """Whether the day comes first. A number past 12 shows it, as do times that run past midnight."""
        unclear = parts.filter("unclear")
        at = int(parts["unclear"].arg_true()[0])

        def refuse(reason: str, remedy: str = "Give --day-first or --month-first.") -> InputError:
            return self._notes.error(f"{quoted(text[at])} {reason}. {remedy}", rows[at], text.name)

        if self._day_first is not None:
            return self._day_first
        if (unclear["mark"] == ".").all():  # no country writes the month first with points
            return True
        if ((unclear["mark"] == "-") & (unclear["c"] < 100)).all():
            raise refuse(
                "may begin or end with its year", "Give --day-first, --month-first or --time-format."
            )
        if not any(_orders_shown(unclear)):
            hours = [_split(as_text(cells)).filter("unclear") for cells in self._everything()]
            unclear = pl.concat(part.unique(["a", "b", "c", "hour", "half"]) for part in hours)
        day_first, month_first = _orders_shown(unclear)
        if day_first and month_first:
            raise refuse(
                "is among dates of which some begin with the day and some with the month", "Mend them."
            )
        if not (day_first or month_first):
            one, other = (_assemble(unclear, order) for order in (True, False))
            if np.array_equal(one, other, equal_nan=True):
                return True
            day_first, month_first = (
                np.diff(np.sort(t[t == t])).max(initial=0) <= DAY / 2 for t in (one, other)
            )
            if day_first == month_first:
                raise refuse("may begin with the day or with the month")
        self._day_first = bool(day_first)
        self._notes.add_general(f"Dates were read with the {'day' if day_first else 'month'} first.")
        return self._day_first


def parse_moment(text: str, timezone: str) -> float:
    """A time that the user typed, as seconds since the epoch."""
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))).timestamp()
    except ValueError:
        raise InputError(
            f"{quoted(text)} is not a time. Write it as 2025-03-13 or 2025-03-13T06:00."
        ) from None


def duration_seconds(text: str, heading: str) -> float | None:
    """A length of time such as 1:30:00 or 1h 30min. A bare number takes its unit from the heading."""
    text = text.lower().replace(",", ".").removeprefix("1899-12-31 ")
    if found := re.fullmatch(r"(?:([0-9]+)(?:\.| ?d[ays.]* ))?([0-9]+):([0-9]{2})(?::([0-9.]+))?", text):
        days, hours, minutes, seconds = (number(part) or 0 for part in found.groups("0"))
        return days * DAY + hours * 3600 + minutes * 60 + seconds
    unit = r"(d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?"
    if number(text) is not None and (found := re.search(rf"(?<![a-z]){unit}(?![a-z])", words(heading))):
        text += found[1]
    part = rf"([0-9]+(?:\.[0-9]+)?) ?{unit}"
    if not re.fullmatch(rf"p?(?:t?{part} ?)+", text):
        return None
    return sum(float(count) * _SECONDS_IN[size.replace("m", "min")] for count, size in re.findall(part, text))


def _seconds(micros: pl.Series) -> Seconds:
    return np.asarray(micros.to_numpy() / 1e6)


def _as_numbers(text: pl.Series) -> Seconds:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()


def _from_datetimes(cells: pl.Series) -> tuple[Seconds, Seconds]:
    zoned = getattr(cells.dtype, "time_zone", None) is not None
    return _seconds(cells.dt.epoch("us")), np.full(len(cells), 0.0 if zoned else np.nan)


def _split(text: pl.Series) -> pl.DataFrame:
    """The parts of each time. The date's are a, b and c, as written; `unclear` if a or b may be the day."""
    text = text.str.to_lowercase().str.replace_all(r"\s+", " ")
    if text.str.contains(COMPACT_TIME).any():
        text = text.str.replace(COMPACT_TIME, "${1}-${2}-${3} ${4}:${5}:${6}${7}")
        text = text.str.replace(r" ::$|:$", "")
    a, b = pl.col("a"), pl.col("b")
    a_named, b_named = (part.str.contains("^[a-z]") for part in (a, b))
    year_first = (a.str.len_bytes() == 4) & ~a_named
    whole = ("c", "hour", "minute", "second", "offset_hours", "offset_minutes")
    return (
        text.str.extract_groups(TIME)
        .struct.unnest()
        .with_columns(
            year_first=year_first,
            month_first=a_named,
            unclear=(~(year_first | a_named | b_named)).fill_null(False),
            short_year=pl.col("c").str.len_bytes() == 2,
        )
        .with_columns(
            pl.col(whole).cast(pl.Int64),
            *(
                pl.coalesce(
                    part.cast(pl.Int64, strict=False),
                    *(part.str.head(n).replace_strict(_MONTHS, default=None).cast(pl.Int64) for n in (4, 3)),
                )
                for part in (a, b)
            ),
            ("0." + pl.col("fraction")).cast(pl.Float64).alias("fraction"),
        )
    )


def _orders_shown(parts: pl.DataFrame) -> tuple[bool, bool]:
    """Whether any date can only have its day first, and whether any can only have its month first."""
    a, b = parts["a"], parts["b"]
    return (a.is_between(13, 31) & (b <= 12)).any(), (b.is_between(13, 31) & (a <= 12)).any()


def _assemble(parts: pl.DataFrame, day_first: bool) -> Seconds:
    """Seconds that the clock showed, NaN where the parts make no time."""
    a, b, c, year_first = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("year_first")
    month_first = pl.col("month_first") | (pl.col("unclear") & (not day_first))
    century = pl.when(~pl.col("short_year")).then(0).when(c < 70).then(2000).otherwise(1900)
    year = pl.when(year_first).then(a).otherwise(c + century)
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    hour, minute, second = (pl.col(name).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    clock = hour * 3600 + minute * 60 + second
    seconds = date.dt.epoch("s") + clock + pl.col("fraction").fill_null(0)
    valid = (clock <= DAY) & (minute < 60) & (second <= 60)
    return parts.select(pl.when(valid).then(seconds)).to_series().to_numpy(writable=True)
