"""Units of one quantity, such as W and kW, brought to one."""

import re
from collections import Counter
from functools import lru_cache

from somwatch.recordings.patterns import is_unit
from somwatch.values import FLAGGED, number

WITH_UNIT = (
    r"^(?P<number>[-+\u2212]?[0-9](?:[0-9.,]|[\s'][0-9])*(?:[eE][-+]?[0-9]+)?)\s?"
    r"(?P<unit>[^0-9\s.,:+-].{0,11})$"
)
_PREFIXES = {
    "n": 1e-9, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "K": 1e3,
    "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40,
}  # fmt: skip
_BASES = {
    spelling: spellings.split("|")[0]
    for spellings in [
        "W|w", "Wh|WH|wh", "VA", "VAh", "var|VAr|VAR|Var", "varh|VArh", "V", "A", "Ah", "J", "cal", "Btu|BTU",
        "Pa|PA|pa", "bar|Bar", "N", "Nm", "Hz|HZ", "\u03a9|\u2126|ohm|Ohm", "S", "g", "l|L", "m", "s", "lx",
        "B", "b|bit", "bps",
    ]
    for spelling in spellings.split("|")
}  # fmt: skip
_NAMED = {
    "min": ("s", 60.0), "mins": ("s", 60.0), "h": ("s", 3600.0), "hour": ("s", 3600.0),
    "hours": ("s", 3600.0), "day": ("s", 86_400.0), "days": ("s", 86_400.0), "t": ("g", 1e6),
    "": ("", 1.0), "k": ("", 1e3), "K": ("", 1e3), "M": ("", 1e6), "Mil": ("", 1e6), "Bil": ("", 1e9),
}  # fmt: skip
_MILLI_OR_MEGA = "[mM](?:W|J|Pa|[\u03a9\u2126]|[oO]hm)"  # units that are in use at both sizes
_LONGEST = 100  # characters, of a number with its unit and flags


@lru_cache(maxsize=1024)
def in_base(unit: str) -> tuple[str, float] | None:
    """A known unit without its prefix, and its size in that. The k of 1.2k is a prefix of no unit."""
    top, per, bottom = unit.partition("/")
    if top in _NAMED:
        return _NAMED[top][0] + per + bottom, _NAMED[top][1]
    for prefix, size in {"": 1.0, **_PREFIXES}.items():
        if top.startswith(prefix) and top[len(prefix) :] in _BASES:
            return _BASES[top[len(prefix) :]] + per + bottom, size
    return None


def factor(unit: str, wanted: str) -> float | None:
    """What turns a value in one unit into the other, if only their sizes differ."""
    # MA is far more often mA in capitals than a million amperes, and mw is MW in small letters.
    sized = re.match(_MILLI_OR_MEGA, unit) and re.match(_MILLI_OR_MEGA, wanted)
    if unit == wanted or (unit.lower() == wanted.lower() and not sized):
        return 1.0
    one, other = in_base(unit), in_base(wanted)
    if one and other and one[0] != other[0]:
        one, other = _in_pascals(unit), _in_pascals(wanted)
    return one[1] / other[1] if one and other and one[0] == other[0] else None


def _in_pascals(unit: str) -> tuple[str, float] | None:
    base = in_base(unit)
    return ("Pa", base[1] * 1e5) if base and base[0] == "bar" else base


def is_quantity(text: str) -> bool:
    """Whether text is a number with a known unit, as `12.5 bar` is and `404 Not found` is not."""
    return (found := _with_unit(text)) is not None and bool(in_base(found[1]) or is_unit(found[1]))


def _with_unit(cell: object) -> tuple[float, str] | None:
    """The number and the unit in a cell such as `12.5 bar`. Any flags after them are passed over."""
    if not isinstance(cell, str) or len(cell) > _LONGEST:
        return None
    found = re.match(WITH_UNIT, re.sub(FLAGGED, r"\1", cell.strip()))
    return None if not found or (value := number(found["number"])) is None else (value, found["unit"])


def in_unit(cell: object, wanted: str) -> float | None:
    """A cell such as `12.5 bar` as a number in its sensor's unit. None if that is not sure.

    For a sensor without a unit, `1.5 kW` may be 1.5 or 1500, so only a unit without a prefix is taken off.
    """
    if (found := _with_unit(cell)) is None:
        return None
    value, unit = found
    if wanted:
        by = factor(unit, wanted) or (1 if _scale(unit) == _scale(wanted) != "" else None)
    elif base := in_base(unit):
        by = 1 if base[1] == 1 or unit == "K" else factor(unit, "")
    else:
        by = 1 if is_unit(unit) and unit[0] not in "([" else None
    return None if by is None else value if by == 1 else number(f"{value * by:.15g}")


def are_unlike(unit: str, other: str) -> bool:
    """Whether two units are surely not one in two spellings or sizes, as °C and °F are not."""
    one, two = _scale(unit), _scale(other)
    return bool(one and two and one != two and not factor(unit, other))


def _scale(unit: str) -> str:
    if found := re.fullmatch(r"(?:°|deg) ?([cf])|(psi)", unit.lower()):
        return found[1] or found[2]
    base = in_base(unit)
    return base[0] if base and "/" not in unit else ""


def common_unit(counts: Counter[str]) -> str:
    """The commonest unit, or the same without a prefix if that occurs too."""
    usual = counts.most_common(1)[0][0]
    plain = (unit for unit in counts if factor(unit, usual) and (base := in_base(unit)) and base[1] == 1)
    return next(plain, usual)
