"""Verdicts as a flat table. Built a column at a time, since a row at a time is slower than the detector."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.detection.verdicts import KINDS_BY_MASK, REASON_NAMES, STATE_NAMES, Verdicts


def verdict_table(verdicts: Verdicts, assets: NDArray[np.object_] | None) -> pl.DataFrame:
    """The public fields, then the asset if the readings name one, then the blamed sensors."""
    faults = (*verdicts.faults, "unknown", None)
    sensors = (*verdicts.sensors, None)
    micros = (_numbers(verdicts.time) * 1e6).round().cast(pl.Int64)
    columns = {
        "time": micros.cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"),
        "bmu": _indices(verdicts.bmu),
        "cluster": _indices(verdicts.cluster),
        "state": _names(verdicts.state, STATE_NAMES),
        "score": _numbers(verdicts.score),
        "abnormal": pl.Series(verdicts.abnormal.astype(np.int8)),
        "fault": _names(verdicts.fault, faults),
        "drift_fault": _names(verdicts.drift_fault, faults),
        "drift_progress": _numbers(verdicts.drift_progress),
        "drift_eta_s": _numbers(verdicts.drift_eta_s),
        "alarms": _names(verdicts.alarms, [";".join(kinds) or None for kinds in KINDS_BY_MASK]),
        "drift_eta_low_s": _numbers(verdicts.drift_eta_low_s),
        "drift_eta_high_s": _numbers(verdicts.drift_eta_high_s),
        "confidence": _numbers(verdicts.confidence),
        "runner_up": _names(verdicts.runner_up, faults),
        "runner_up_confidence": _numbers(verdicts.runner_up_confidence),
        "faulty_sensor": _names(verdicts.faulty_sensor, sensors),
        "reason": _names(verdicts.reason, REASON_NAMES),
    }
    if assets is not None:
        columns["asset"] = spreadsheet_text(pl.Series(assets.tolist(), dtype=pl.String))
    rows = np.arange(len(verdicts))
    for rank, blamed in enumerate(verdicts.blamed.T, start=1):
        columns[f"blamed_{rank}"] = _names(blamed, sensors)
        for name, values in (("actual", verdicts.actual), ("expected", verdicts.expected)):
            columns[f"{name}_{rank}"] = _numbers(np.where(blamed >= 0, values[rows, blamed], np.nan))
    return pl.DataFrame(columns)


def _names(codes: NDArray[np.int32], names: Sequence[str | None]) -> pl.Series:
    return spreadsheet_text(pl.Series(names, dtype=pl.String)).gather(codes % len(names))


def spreadsheet_text(names: pl.Series) -> pl.Series:
    """A spreadsheet would run a name that begins like a formula; a leading apostrophe keeps it text."""
    return names.str.replace(r"^([=+\-@\t\r])", "'$1")


def _indices(column: NDArray[np.int32]) -> pl.Series:
    return pl.Series(column).replace(-1, None)


def _numbers(column: NDArray[np.float64]) -> pl.Series:
    return pl.Series(column, nan_to_null=True)
