"""What is stored about the baselines that assets are given in the service."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class BaselineAction(StrEnum):
    SET = "baseline_set"
    UNDONE = "baseline_undone"
    COLLECTING = "baseline_collecting"
    CANCELLED = "baseline_cancelled"
    FAILED = "baseline_failed"
    RETIRED = "baseline_retired"


@dataclass(frozen=True)
class BaselineRequest:
    """Who asked for a baseline, when by the clock, and why."""

    id: str
    at: datetime
    by: str
    reason: str

    @classmethod
    def new(cls, at: datetime, by: str, reason: str) -> "BaselineRequest":
        return cls(secrets.token_hex(6), at, by, reason)

    @property
    def key(self) -> int:
        """The id as a number that an asset's state can hold exactly. 0 stands for the model's own."""
        return int(self.id, 16) + 1


def baseline_id(key: int) -> str | None:
    """The inverse of `BaselineRequest.key`."""
    return f"{key - 1:012x}" if key else None


@dataclass(frozen=True)
class LearnedOffsets:
    """What one model makes of a baseline's readings.

    Attributes:
        offsets: By sensor, in its own unit: how much higher this asset reads than the model's machine.
        rows: The readings that they were learned from.
        problem: Why this model could not use them. The baseline is then not in force.
    """

    model: str
    digest: str
    offsets: dict[str, float]
    rows: int
    problem: str = ""


@dataclass(frozen=True)
class OwnBaseline(BaselineRequest):
    """`since` and `until` are the times of its first and last reading, if they had any."""

    source: str
    since: datetime | None
    until: datetime | None
    learned: LearnedOffsets


@dataclass(frozen=True)
class Collection(BaselineRequest):
    """A baseline that is to be learned from an asset's next readings, or with a `problem`, could not be."""

    stream: str
    readings: int
    force: bool
    problem: str = ""


@dataclass(frozen=True)
class BaselineRecord:
    """One asset's. `given` ends with the current one, and the others are what undoing it brings back."""

    given: tuple[OwnBaseline, ...] = ()
    collection: Collection | None = None

    @property
    def current(self) -> OwnBaseline | None:
        return self.given[-1] if self.given else None

    def as_of(self, time: datetime) -> OwnBaseline | None:
        return next((own for own in reversed(self.given) if own.at <= time), None)


@dataclass(frozen=True)
class BaselineEvent:
    """One line of the audit history. `baseline` is an id."""

    at: datetime
    action: BaselineAction
    by: str
    reason: str
    asset: str
    baseline: str
    message: str
