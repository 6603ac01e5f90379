"""Whole columns brought from one unit to another, by the rules in `units`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from somwatch.recordings.names import match_names
from somwatch.recordings.notes import quoted
from somwatch.recordings.recording import Recording
from somwatch.recordings.units import are_unlike, factor


def scaled(values: np.ndarray, factors: np.ndarray | float) -> np.ndarray:
    """So that 1.1 kW is exactly 1100 W."""
    import polars as pl  # which arrays are read without

    rounded = pl.Series(values * factors).round_sig_figs(15).to_numpy()
    return np.where(factors == 1, values, rounded)


def in_units(recording: Recording, units: Mapping[str, str]) -> Recording:
    """The recording with each sensor in the unit given for it, and missing where it is surely in another."""
    values, own, notes = recording.values, dict(recording.units), list(recording.notes)
    for sensor, name in match_names(list(own), list(units)).items():
        unit, wanted = own[name], units[sensor]
        unlike = are_unlike(unit, wanted)
        if name in recording.sensors and (by := np.nan if unlike else factor(unit, wanted) or 1) != 1:
            values = values.copy() if values is recording.values else values
            column = recording.sensors.index(name)
            values[:, column] = scaled(values[:, column], by)
            result = (
                f"is in {unit}, not {wanted}, so it counts as missing"
                if unlike
                else f"was converted from {unit} to {wanted}"
            )
            notes.append(f"{recording.name}: {quoted(name)} {result}.")
            own[name] = wanted
    return replace(recording, values=values, units=own, notes=tuple(notes))
