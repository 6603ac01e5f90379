"""What the detector says about each reading, held as columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from enum import Enum, IntEnum, IntFlag, auto
from typing import TYPE_CHECKING, Any, NamedTuple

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
    TOO_FEW_SENSORS = 6  # to call it normal
    FROZEN = 7  # the whole feed


class Symptom(IntEnum):
    """What is wrong with a blamed sensor. Not all of these show in one reading's own numbers."""

    HIGH = 0
    LOW = 1
    ABOVE_LIMIT = 2  # a hard limit, which then stands in place of the expected value
    BELOW_LIMIT = 3
    RUNNING_HIGH = 4  # a little, for a long time
    RUNNING_LOW = 5
    UNSTEADY = 6
    STANDSTILL = 7  # along with most others
    LEAPT = 8  # to just where another unit would put it


class BaselineUse(IntEnum):
    """What an asset is judged against."""

    NONE = 0  # the one machine that the model knows
    OWN = 1
    FLEET = 2  # the fleet's average, within limits that allow for how much its assets differ
    NEEDED = 3  # not its own, and it has been off in this way since its first reading


PROCESS = Condition.FAULT | Condition.UNKNOWN | Condition.DRIFT
SKIPPED_REASONS = (Reason.REPEATED.value, Reason.LATE.value)  # such a reading changes no alarm
NO_FAULT = -1
UNKNOWN_FAULT = -2
# A past alarm's bits: its Condition, with any NO_DATA and SENSOR of past readings; its fault; its stage.
FAULT_SHIFT, STAGE_SHIFT = 5, 13
BLAMED = 3  # sensors named in an abnormal verdict

STATE_NAMES = tuple(state.name.lower() for state in State)
REASON_NAMES = (None, *(reason.name.lower() for reason in Reason if reason))
SYMPTOM_NAMES = tuple(symptom.name.lower() for symptom in Symptom)
BASELINE_NAMES = (None, *(use.name.lower() for use in BaselineUse if use))
KINDS_BY_MASK = tuple(
    tuple(str(kind.name).lower() for kind in Condition if mask & kind) for mask in range(1 << len(Condition))
)


class FieldKind(Enum):
    """What a column of Verdicts holds, which decides its public form."""

    TIME = auto()
    INDEX = auto()
    NUMBER = auto()
    FLAG = auto()
    STATE = auto()
    FAULT = auto()
    SENSOR = auto()
    REASON = auto()
    BASELINE = auto()
    CONDITIONS = auto()
    BLAME = auto()


# The public fields of a verdict, in order, each an attribute of Verdicts. Python's dicts and frames, the CSV
# of `score`, the REST replies and their schema all follow this table.
FIELDS = {
    "time": FieldKind.TIME,
    "bmu": FieldKind.INDEX,
    "cluster": FieldKind.INDEX,
    "state": FieldKind.STATE,
    "score": FieldKind.NUMBER,
    "abnormal": FieldKind.FLAG,
    "fault": FieldKind.FAULT,
    "drift_fault": FieldKind.FAULT,
    "drift_progress": FieldKind.NUMBER,
    "drift_eta_s": FieldKind.NUMBER,
    "alarms": FieldKind.CONDITIONS,
    "drift_eta_low_s": FieldKind.NUMBER,
    "drift_eta_high_s": FieldKind.NUMBER,
    "confidence": FieldKind.NUMBER,
    "runner_up": FieldKind.FAULT,
    "runner_up_confidence": FieldKind.NUMBER,
    "faulty_sensor": FieldKind.SENSOR,
    "reason": FieldKind.REASON,
    "blamed": FieldKind.BLAME,
    "unfamiliar": FieldKind.SENSOR,
    "baseline": FieldKind.BASELINE,
    "past": FieldKind.FLAG,
    "recovering": FieldKind.FLAG,
}


@dataclass(frozen=True)
class Blamed:
    """The public form of one blamed sensor."""

    sensor: str
    actual: float | None
    expected: float | None
    symptom: str


@dataclass(slots=True, eq=False)
class Verdicts:
    """One verdict per reading. Iterating, or indexing with a number, gives them as plain dicts.

    Columns are (rows,) unless noted. Whole numbers are -1 and real numbers NaN where there is no value.
    A fault is an index into `faults`, or NO_FAULT, or UNKNOWN_FAULT; a sensor is an index into `sensors`.
    """

    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    time: NDArray[np.float64]  # seconds since the epoch
    interval: NDArray[np.float64]  # the usual seconds between its feed's readings; 0 if not yet known
    bmu: NDArray[np.int32]
    cluster: NDArray[np.int32]
    state: NDArray[np.int32]  # State
    score: NDArray[np.float64]
    abnormal: NDArray[np.bool_]
    fault: NDArray[np.int32]
    confidence: NDArray[np.float64]  # in `fault`, 0 to 1
    runner_up: NDArray[np.int32]
    runner_up_confidence: NDArray[np.float64]
    as_taught: NDArray[np.bool_]  # `fault` explains the reading as well as it did its examples
    drift_fault: NDArray[np.int32]
    drift_progress: NDArray[np.float64]
    drift_eta_s: NDArray[np.float64]
    drift_eta_low_s: NDArray[np.float64]
    drift_eta_high_s: NDArray[np.float64]
    alarms: NDArray[np.int32]  # Condition mask
    alarm_fault: NDArray[np.int32]  # the steady name of the process alarm that live readings have raised
    alarm_stage: NDArray[np.int32]  # the times that it has got worse
    alarm_sensor: NDArray[np.int32]  # by which it last did
    alarm_settles: NDArray[np.bool_]  # it stops growing at this row
    alarm_joined: NDArray[np.bool_]  # it came on top of a taught fault, which has not been seen to end
    standing: NDArray[np.int64]  # 0 with no live alarm condition, and another number whenever they change
    recovering: NDArray[np.bool_]  # it is far below its worst
    past: NDArray[np.bool_]  # it is from an earlier time than the asset's latest, and was judged apart
    past_alarm: NDArray[np.int32]  # the one that such readings have raised, or 0: see `past_condition`
    faulty_sensor: NDArray[np.int32]  # the first sensor behind a SENSOR condition
    failed: NDArray[np.bool_]  # (rows, sensors): all of them
    reason: NDArray[np.int32]  # Reason
    blindness: NDArray[np.int32]  # the Reason behind a NO_DATA condition
    blamed: NDArray[np.int32]  # (rows, BLAMED), worst first; set when abnormal or drifting
    symptoms: NDArray[np.int32]  # (rows, BLAMED) the Symptom of each
    unfamiliar: NDArray[np.int32]  # the condition that is furthest outside its learned range
    baseline: NDArray[np.int32]  # BaselineUse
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
        return self.names(FieldKind.FAULT)[fault]

    def past_condition(self, rows: int | slice) -> tuple[Any, Any, Any]:
        """The Condition of the past alarm that stands at some rows, or 0; its fault; and its stage."""
        code = self.past_alarm[rows]
        kind, fault = code & PROCESS.value, (code % (1 << STAGE_SHIFT) >> FAULT_SHIFT) + UNKNOWN_FAULT
        return kind, np.where(kind, fault, NO_FAULT), code >> STAGE_SHIFT

    def names(self, kind: FieldKind) -> Sequence[str | None]:
        """What the codes in a column of this kind stand for. Negative codes index from the end."""
        return _NAMES[kind](self)

    def to_dicts(self) -> list[dict[str, Any]]:
        """The public form of each verdict, ready for JSON: None where there is no value."""
        columns = self.to_columns()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_columns(self) -> dict[str, list[Any]]:
        """The public fields, each as a list with one item per verdict."""
        return {name: public(self, getattr(self, name)) for name, public in _TO_PUBLIC}

    def to_frame(self) -> "pl.DataFrame":
        """The public fields as a polars data frame."""
        import polars as pl

        return pl.DataFrame(self.to_columns())


_NAMES: dict[FieldKind, Callable[[Verdicts], Sequence[str | None]]] = {
    FieldKind.STATE: lambda _: STATE_NAMES,
    FieldKind.FAULT: lambda verdicts: (*verdicts.faults, "unknown", None),
    FieldKind.SENSOR: lambda verdicts: (*verdicts.sensors, None),
    FieldKind.REASON: lambda _: REASON_NAMES,
    FieldKind.BASELINE: lambda _: BASELINE_NAMES,
}
_COLUMNS = tuple(field.name for field in fields(Verdicts) if field.name not in ("sensors", "faults", "notes"))


def iso_time(seconds: float) -> str:
    """A time in ISO 8601, UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def _numbers(_: Verdicts, column: NDArray[np.float64]) -> list[float | None]:
    return [None if number != number else number for number in column.tolist()]


def _named(kind: FieldKind) -> Callable[[Verdicts, NDArray[np.int32]], list[str | None]]:
    names = _NAMES[kind]
    return lambda verdicts, codes: list(map(names(verdicts).__getitem__, codes.tolist()))


def _blame(verdicts: Verdicts, blamed: NDArray[np.int32]) -> list[list[dict[str, Any]]]:
    blame: list[list[dict[str, Any]]] = [[] for _ in range(len(blamed))]
    if max(blamed[:, 0].tolist(), default=-1) >= 0:
        rows, ranks = np.nonzero(blamed >= 0)
        sensors = blamed[rows, ranks]
        actual, expected = (
            _numbers(verdicts, verdicts.actual[rows, sensors]),
            _numbers(verdicts, verdicts.expected[rows, sensors]),
        )
        symptoms = map(SYMPTOM_NAMES.__getitem__, verdicts.symptoms[rows, ranks].tolist())
        for row, sensor, was, wanted, symptom in zip(
            rows.tolist(), sensors.tolist(), actual, expected, symptoms, strict=True
        ):
            blame[row].append(
                {"sensor": verdicts.sensors[sensor], "actual": was, "expected": wanted, "symptom": symptom}
            )
    return blame


class _PublicForm(NamedTuple):
    type: Any  # of one item
    convert: Callable[[Verdicts, Any], list[Any]]


_FORMS = {
    FieldKind.TIME: _PublicForm(
        str | None, lambda _, times: [None if t != t else iso_time(t) for t in times.tolist()]
    ),
    FieldKind.INDEX: _PublicForm(
        int | None, lambda _, column: [None if k < 0 else k for k in column.tolist()]
    ),
    FieldKind.NUMBER: _PublicForm(float | None, _numbers),
    FieldKind.FLAG: _PublicForm(bool, lambda _, column: column.tolist()),
    FieldKind.STATE: _PublicForm(str, _named(FieldKind.STATE)),
    FieldKind.FAULT: _PublicForm(str | None, _named(FieldKind.FAULT)),
    FieldKind.SENSOR: _PublicForm(str | None, _named(FieldKind.SENSOR)),
    FieldKind.REASON: _PublicForm(str | None, _named(FieldKind.REASON)),
    FieldKind.BASELINE: _PublicForm(str | None, _named(FieldKind.BASELINE)),
    FieldKind.CONDITIONS: _PublicForm(
        list[str], lambda _, masks: [list(KINDS_BY_MASK[m]) for m in masks.tolist()]
    ),
    FieldKind.BLAME: _PublicForm(list[Blamed], _blame),
}
_TO_PUBLIC = [(name, _FORMS[kind].convert) for name, kind in FIELDS.items()]
FIELD_TYPES = {name: _FORMS[kind].type for name, kind in FIELDS.items()}
