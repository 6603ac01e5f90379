"""What is stored about a stream and its assets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import msgspec

from somwatch_service.ingest.intake import Intake

Item = TypeVar("Item")
MAX_PAGE = 1000
LOSS_SHOWN = timedelta(hours=1)  # how long each stays among the warnings
REJECTION_SHOWN = timedelta(minutes=10)


@dataclass(frozen=True)
class Retention:
    """The most that is kept for each stream. The memory budget may keep less."""

    alarms: int = 100_000  # closed ones
    evidence: int = 500  # closed alarms that keep theirs
    events: int = 200_000
    dead_letters: int = 1000


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


@dataclass(frozen=True, slots=True)
class Asset:
    """An asset as of its latest reading.

    Attributes:
        readings: How many were scored in order.
        skipped: How many were late or repeated.
        past: How many of those were judged apart, as readings from an earlier time.
        interval_s: The usual time between its latest readings. The model learned from one every `period_s`.
        heard_at: When the last usable reading came, by the clock.
        silent: It has had none for `silent_after_s`, so `verdict` is out of date.
        watched: A worker is following it. If not, `verdict` is out of date, and no alarm would say so.
        missing: The model's sensors that the latest reading lacked.
        ignored: Names that it has sent and the model does not know, the newest first.
        baseline_id: Of the baseline given in the service that it is now judged against, if any.
    """

    asset: str
    stream: str
    model: str
    readings: int
    skipped: int
    heard_at: datetime
    silent: bool
    silent_after_s: float
    verdict: dict[str, Any] | None
    missing: tuple[str, ...]
    ignored: tuple[str, ...]
    baseline_id: str | None = None
    past: int = 0
    interval_s: float | None = None
    period_s: float | None = None
    watched: bool = True

    @property
    def needs_baseline(self) -> bool:
        """It has been off since its first reading, and has not been given a baseline since."""
        return not self.baseline_id and (self.verdict or {}).get("baseline") == "needed"

    @property
    def read_at(self) -> datetime | None:
        """The time that its latest reading states, which may be by another clock than `heard_at`."""
        time = (self.verdict or {}).get("time")
        return datetime.fromisoformat(time) if time else None


def decode_assets(stored: Iterable[bytes | None]) -> list[Asset]:
    return msgspec.json.decode(b"[%b]" % b",".join(filter(None, stored)), type=list[Asset])


@dataclass
class Counts:
    """Totals since the stream was first read.

    Attributes:
        skipped: Readings that were late or repeated.
        lost: Entries that were removed before they were read.
        resets: Times that the stream, or all of Redis, was found to have been emptied.
        alarms: How many were raised or escalated, by kind.
    """

    entries: int = 0
    readings: int = 0
    skipped: int = 0
    dead_letters: int = 0
    lost: int = 0
    resets: int = 0
    alarms: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Cursor:
    """A place in a stream: the last entry read, and how many entries were ever added up to there."""

    entry: str = "0-0"
    position: int = 0


@dataclass
class Progress:
    """How far a stream has been worked.

    Alarms, counts and dead letters are complete up to `done`, and the assets' states up to `saved`.
    The next worker runs the detector silently over the entries between the two.
    """

    done: Cursor = Cursor()
    saved: Cursor = Cursor()
    counts: Counts = field(default_factory=Counts)
    committed_at: datetime | None = None
    lost_at: datetime | None = None
    rejected_at: datetime | None = None
    webhooks: tuple[str, ...] = ()  # where format 1 listed its receivers
    retirements: int = 0
    assets: int | None = None  # how many there were at `done`
    refused_at: datetime | None = None  # when Redis last refused a write, if it has taken no entry since
    trails_cut_at: datetime | None = None  # these two, for lack of memory
    evidence_cut_at: datetime | None = None
    saving: dict[int, str] = field(default_factory=dict)  # unfinished checkpoints: entries, last id
    trend_bytes: int | None = None  # that each asset's trend may take


@dataclass(frozen=True, slots=True)
class SavedAsset:
    """An asset at a checkpoint."""

    state_key: str
    state: bytes  # little-endian float64
    readings: int
    skipped: int
    heard: float  # seconds since the epoch
    ignored: tuple[str, ...]
    intake: Intake | None
    marks: bytes = b""  # only beside a state of format 1; later ones hold their own
    past: int = 0
    rhythm: tuple[float, float] | None = None  # when its last pause ended, and its usual pause
    entries: int = -1  # the stream's count of them when it was saved


@dataclass(frozen=True, slots=True)
class SavedClip:
    """Evidence or a baseline that is being recorded, in numbers of the asset's readings."""

    asset: str
    taken: int
    until: int
