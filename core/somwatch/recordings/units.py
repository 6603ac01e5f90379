"""Units that differ only in size, such as W and kW, brought to one."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from somwatch.recordings.names import match_names
from somwatch.recordings.notes import quoted
from somwatch.recordings.recording import Recording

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
    # MA is far more often mA in capitals than a million amperes. Both mW and MW are common.
    if unit == wanted or (unit.lower() == wanted.lower() and not re.match("[mM]W", unit)):
        return 1.0
    one, other = in_base(unit), in_base(wanted)
    return one[1] / other[1] if one and other and one[0] == other[0] else None


def are_unlike(unit: str, other: str) -> bool:
    """Whether two units are surely not one in two spellings or sizes, as °C and °F are not."""
    one, two = _scale(unit), _scale(other)
    return bool(one and two and one != two)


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


def scaled(values: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
    """So that 1.1 kW is exactly 1100 W."""
    import polars as pl

    rounded = pl.Series(values * factors).round_sig_figs(15).to_numpy()
    return np.where(factors == 1, values, rounded)


def in_units(recording: Recording, units: Mapping[str, str]) -> Recording:
    """The recording with each sensor in the unit given for it, where a factor does that."""
    values, own, notes = recording.values, dict(recording.units), list(recording.notes)
    for sensor, name in match_names(list(own), list(units)).items():
        if name in recording.sensors and (by := factor(own[name], units[sensor]) or 1) != 1:
            values = values.copy() if values is recording.values else values
            column = recording.sensors.index(name)
            values[:, column] = scaled(values[:, column], by)
            notes.append(
                f"{recording.name}: {quoted(name)} was converted from {own[name]} to {units[sensor]}."
            )
            own[name] = units[sensor]
    return replace(recording, values=values, units=own, notes=tuple(notes))
