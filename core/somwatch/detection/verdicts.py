"""What the detector says about each reading, held as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl


class State(IntEnum):
    NORMAL = 0
    DRIFTING = 1
    FAULT = 2
    UNKNOWN = 3
    STOPPED = 4
    NO_DATA = 5


class Condition(IntFlag):
    """Alarm conditions, after delays and deadband. At most one of the first three holds at a time."""

    FAULT = 1
    UNKNOWN = 2
    DRIFT = 4
    SENSOR = 8
    NO_DATA = 16


class Reason(IntEnum):
    """Why a reading was not judged."""

    NONE = 0
    NO_USABLE_SENSOR = 1
    REPEATED = 2
    LATE = 3
    NOT_RUNNING = 4
    STARTING_UP = 5


PROCESS = Condition.FAULT | Condition.UNKNOWN | Condition.DRIFT
SKIPPED_REASONS = (Reason.REPEATED.value, Reason.LATE.value)  # such a reading changes no alarm
NO_FAULT = -1
UNKNOWN_FAULT = -2
BLAMED = 3  # sensors named in an abnormal verdict

STATE_NAMES = tuple(state.name.lower() for state in State)
REASON_NAMES = (None, *(reason.name.lower() for reason in Reason if reason))
KINDS_BY_MASK = tuple(
    tuple(str(kind.name).lower() for kind in Condition if mask & kind) for mask in range(1 << len(Condition))
)


@dataclass(slots=True, eq=False)
class Verdicts:
    """One verdict per reading. Iterating, or indexing with a number, gives them as plain dicts.

    Columns are (rows,) unless noted. Whole numbers are -1 and real numbers NaN where there is no value.
    A fault is an index into `faults`, or NO_FAULT, or UNKNOWN_FAULT; a sensor is an index into `sensors`.
    """

    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    time: NDArray[np.float64]  # seconds since the epoch
    bmu: NDArray[np.int32]
    cluster: NDArray[np.int32]
    state: NDArray[np.int32]  # State
    score: NDArray[np.float64]
    abnormal: NDArray[np.bool_]
    fault: NDArray[np.int32]
    confidence: NDArray[np.float64]  # in `fault`, 0 to 1
    runner_up: NDArray[np.int32]
    runner_up_confidence: NDArray[np.float64]
    drift_fault: NDArray[np.int32]
    drift_progress: NDArray[np.float64]
    drift_eta_s: NDArray[np.float64]
    drift_eta_low_s: NDArray[np.float64]
    drift_eta_high_s: NDArray[np.float64]
    alarms: NDArray[np.int32]  # Condition mask
    alarm_fault: NDArray[np.int32]  # the steady name of the standing process alarm
    faulty_sensor: NDArray[np.int32]  # the first sensor behind a SENSOR condition
    failed: NDArray[np.bool_]  # (rows, sensors): all of them
    reason: NDArray[np.int32]  # Reason
    blamed: NDArray[np.int32]  # (rows, BLAMED), worst first; set when abnormal or drifting
    actual: NDArray[np.float64]  # (rows, sensors)
    expected: NDArray[np.float64]  # (rows, sensors), under normal operation
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.state)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_dicts())

    def __getitem__(self, row: int) -> dict[str, Any]:
        return self.take([row]).to_dicts()[0]

    def take(self, rows: Sequence[int] | NDArray[Any] | slice) -> "Verdicts":
        """The verdicts on some rows."""
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in _COLUMNS}
        return replace(self, **columns)

    @staticmethod
    def join(parts: Sequence["Verdicts"]) -> "Verdicts":
        """Verdicts of one model, end to end."""
        if len(parts) == 1:
            return parts[0]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        return replace(parts[0], notes=notes, **columns)

    def fault_name(self, fault: int) -> str | None:
        return self._fault_names()[fault]

    def to_dicts(self) -> list[dict[str, Any]]:
        """The public form of each verdict, ready for JSON: None where there is no value."""
        columns = self.to_columns()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_columns(self) -> dict[str, list[Any]]:
        """The public fields, each as a list with one item per verdict."""
        faults = self._fault_names()
        return {
            "time": [None if time != time else iso_time(time) for time in self.time.tolist()],
            "bmu": _indices(self.bmu),
            "cluster": _indices(self.cluster),
            "state": _names(self.state, STATE_NAMES),
            "score": _numbers(self.score),
            "abnormal": self.abnormal.tolist(),
            "fault": _names(self.fault, faults),
            "drift_fault": _names(self.drift_fault, faults),
            "drift_progress": _numbers(self.drift_progress),
            "drift_eta_s": _numbers(self.drift_eta_s),
            "alarms": [list(KINDS_BY_MASK[mask]) for mask in self.alarms.tolist()],
            "drift_eta_low_s": _numbers(self.drift_eta_low_s),
            "drift_eta_high_s": _numbers(self.drift_eta_high_s),
            "confidence": _numbers(self.confidence),
            "runner_up": _names(self.runner_up, faults),
            "runner_up_confidence": _numbers(self.runner_up_confidence),
            "faulty_sensor": _names(self.faulty_sensor, (*self.sensors, None)),
            "reason": _names(self.reason, REASON_NAMES),
            "blamed": self._blame(),
        }

    def to_frame(self) -> "pl.DataFrame":
        """The public fields as a polars data frame."""
        import polars as pl

        return pl.DataFrame(self.to_columns())

    def _fault_names(self) -> tuple[str | None, ...]:
        return (*self.faults, "unknown", None)  # so that UNKNOWN_FAULT and NO_FAULT index from the end

    def _blame(self) -> list[list[dict[str, Any]]]:
        blame: list[list[dict[str, Any]]] = [[] for _ in range(len(self))]
        rows, ranks = np.nonzero(self.blamed >= 0)
        if len(rows):
            sensors = self.blamed[rows, ranks]
            actual, expected = _numbers(self.actual[rows, sensors]), _numbers(self.expected[rows, sensors])
            for row, sensor, was, wanted in zip(
                rows.tolist(), sensors.tolist(), actual, expected, strict=True
            ):
                blame[row].append({"sensor": self.sensors[sensor], "actual": was, "expected": wanted})
        return blame


_COLUMNS = tuple(field.name for field in fields(Verdicts) if field.name not in ("sensors", "faults", "notes"))


def iso_time(seconds: float) -> str:
    """A time in ISO 8601, UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _names(codes: NDArray[np.int32], names: Sequence[str | None]) -> list[str | None]:
    return [names[code] for code in codes.tolist()]


def _indices(column: NDArray[np.int32]) -> list[int | None]:
    return [None if index < 0 else index for index in column.tolist()]


def _numbers(column: NDArray[np.float64]) -> list[float | None]:
    return [None if number != number else number for number in column.tolist()]
