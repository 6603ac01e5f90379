"""The skid as an engineer would first meet it: a historian's export and a list of work orders."""

import csv
import io
from datetime import UTC, datetime

import numpy as np

from somwatch_service.demo_plant.runs import DAY_S, HISTORY_START, severity_curve
from somwatch_service.demo_plant.skid import ADVICE, PERIOD_S, SENSORS, UNITS, Skid

_DAY_ROWS = round(DAY_S / PERIOD_S)
_DAYS = 21
_RAMP_ROWS, _FAULT_ROWS = 240, 180
# By day of January. Each begins at 06:00, is fully developed at 10:00, and is mended at 13:00.
_FAULTS = {
    3: "cavitation",
    5: "bearing_wear",
    7: "filter_clogging",
    9: "cavitation",
    11: "bearing_wear",
    13: "filter_clogging",
    16: "bearing_wear",
    18: "cavitation",
    20: "seal_leak",
}


def historian_export() -> str:
    """Three weeks of readings as CSV, with a title, units, status texts and a totaliser."""
    skid = Skid(seed=7)
    onset = _DAY_ROWS // 4
    days = []
    for day in range(1, _DAYS + 1):
        severity = severity_curve(_FAULTS.get(day), _DAY_ROWS, onset, _RAMP_ROWS)
        severity[onset + _RAMP_ROWS + _FAULT_ROWS :] = 0
        days.append(skid.run(_FAULTS.get(day), severity))
    values = np.vstack(days)
    total = np.cumsum(values[:, SENSORS.index("flow")] * PERIOD_S / 3600).round(1)
    cells = np.column_stack([values, total]).astype(object)
    random = np.random.default_rng(7)
    cells[random.integers(len(cells), size=40), SENSORS.index("vibration")] = "Bad"
    cells[2000:2005, SENSORS.index("coolant_temp")] = "I/O Timeout"
    times = HISTORY_START + PERIOD_S * np.arange(len(cells))
    head = [["Cooling skid 1"], ["Timestamp", *SENSORS, "flow_total"], ["", *UNITS.values(), "m³"]]
    return _csv([*head, *([_clock(time), *row] for time, row in zip(times, cells.tolist(), strict=True))])


def work_orders() -> str:
    """The faults of the export as CSV, dated as a technician would: from when each was plain to see."""
    rows = [["start", "end", "label", "advice"]]
    for day, fault in _FAULTS.items():
        midnight = HISTORY_START + (day - 1) * DAY_S
        rows.append(
            [_clock(midnight + 10 * 3600), _clock(midnight + 13 * 3600 - PERIOD_S), fault, ADVICE[fault]]
        )
    return _csv(rows)


def _clock(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M")


def _csv(rows: list[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
