"""What numbers, times, units and the special columns look like. The patterns suit both `re` and polars."""

import re
from functools import cache

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
_MONTH = r"[a-zà-ž]{3,12}"
_DATE = (
    rf"{_WEEKDAY}(?P<a>[0-9]{{1,4}}|{_MONTH})(?P<mark>[-/. 年년]) ?(?:de )?"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH})[-/., 月월]+(?:de )?(?P<c>[0-9]{{1,4}})[.日일]?"
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})[:.h](?P<minute>[0-9]{2})"
    r"(?:[:.](?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]+))?)? ?(?:(?P<half>[ap])(?:\. ?)?m\.?)?"
)
_ZONE = (
    r"(?P<zone>[a-z]{1,5})? ?"
    r"(?:(?P<sign>[-+])(?P<offset_hours>[0-9]{1,2}):?(?P<offset_minutes>[0-9]{2})?(?: [a-z]{3,5})?)?"
)

# These four expect lower case, without blanks around.
TIME = rf"^{_DATE}(?:[t ,_-]+{_CLOCK} ?{_ZONE})?$"
COMPACT_TIME = (
    r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:[t _]?([0-2][0-9])([0-5][0-9])([0-5][0-9])?(.*))?$"
)
# A workbook dates a bare clock time in 1899.
CLOCK = r"^(?:1899-12-3[01] )?([0-9]{1,2}(?::[0-9]{2}.*|h[0-9]{2}))$"
_DAY, _HOUR = (re.sub(r"\?P<\w+>", "?:", part) for part in (_DATE, _CLOCK))
_ZONED = rf"{_DAY}[t ,_-]+{_HOUR}(?:z| ?[-+][01][0-9]:?[0-9]{{2}}| \(?(?:utc|[a-z]{{2,3}}t)\)?)?"
_UP_TO = r"\s*(?:to|until|till|bis|tot|au?|à|-+|[\u2013\u2014~\u2192/,])\s*"
# Groups 1 and 2 are its ends, or 3 and 4 if they are dates. 06:00-07:00 is also a time with an offset.
INTERVAL = (
    rf"(?i)^[\[(]?(?:({_ZONED}){_UP_TO}({_ZONED}|{_HOUR}|p[t0-9][0-9a-z]+)|({_DAY}){_UP_TO}({_DAY}))"
    r"(?: \(.*)?[\])]?$"
)
UNIVERSAL_ZONES = ("z", "utc", "gmt")
NUMBER = r"^[-+\u2212]?(?:[0-9][0-9.,' \xa0]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?$"

# Best first. Compared with `key(name)`.
TIME_NAMES = (
    "time", "timestamp", "datetime", "tstamp", "timestring", "date", "zeit", "zeitstempel", "datum",
    "datumzeit", "epoch", "unixtime", "eventtime", "sourcetimestamp", "elapsed", "elapsedtime",
)  # fmt: skip

_UNIT = re.compile(
    r"[\[(].*[\])]|.{0,6}[°%µμ³²Ω].{0,6}|[a-z]{1,4}[23]?/[a-z]{1,4}[23]?|-|deg ?[cf]?|[kmu]?"
    r"(?:g|m|m3|l|s|pa|bar[ag]?|psi[ag]?|v|a|w|wh|va|var|j|n|nm|hz|ohm)|[cfkht]|min|sec|rpm|volts?|amps?|"
    r"watts?|pp[mb]|ph|gpm|pct|units?"
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, and found again sooner than by `re` itself."""
    return re.compile(pattern)


def is_time(cell: str) -> bool:
    cell = " ".join(cell.lower().split())
    if len(cell) < 5 or cell.replace(".", "", 1).isdecimal():
        return False
    if _compiled(TIME).match(cell) or (_compiled(COMPACT_TIME).match(cell) and not is_number(cell)):
        return True
    return len(cell) > 16 and bool(_compiled(INTERVAL).match(cell))


def is_number(cell: str) -> bool:
    return bool(_compiled(NUMBER).match(cell.lower()))


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell.lower()))


def bracketed(name: str) -> str:
    """What stands in brackets at the end of a name, such as the unit in `flow [m3/h]`."""
    found = _compiled(r"[\[(]([^\[\]()]*)[\])]$").search(name)
    return found[1].strip() if found else ""


def key(name: str) -> str:
    """A column's name without case, punctuation, or a bracketed ending."""
    return _compiled(r"[\[(][^\[\]()]*[\])]$|[\W_]").sub("", name.casefold())
