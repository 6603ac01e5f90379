"""What training learned, and how well it expects to do."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class FaultSummary:
    """One taught fault. Shares are of held-out rows, and None when there were too few to hold any out.

    Attributes:
        rows: Rows with this label in the history.
        found: Share that were abnormal.
        named: Share that were abnormal and named right.
        confused_with: The name given most to the rest, if to a tenth of the rows or more.
        drifts: Whether it has a steady offset from normal, so that an approach to it can be followed.
    """

    name: str
    rows: int
    found: float | None
    named: float | None
    confused_with: str | None
    drifts: bool


@dataclass(frozen=True)
class Upset:
    """A stretch of the normal history that was unlike all the rest.

    Attributes:
        start: Of its first reading, in seconds since the epoch; None if the history has no times.
        row: The same reading, counted from 1 among the normal ones that training used.
        sensor: The one that was furthest off.
        kept: Whether the settings had it learned as normal. Otherwise it was left out.
    """

    asset: str | None
    start: float | None
    end: float | None
    row: int
    rows: int
    sensor: str
    kept: bool


@dataclass(frozen=True)
class Summary:
    """The account of a training.

    Attributes:
        rows: Readings in the history.
        normal_rows: Those that were normal, and had a usable value.
        flagged: Share of held-out normal rows that were past the limit.
        spans: The periods that the history covers, in seconds since the epoch.
        notes: What was decided or noticed, one sentence each.
        warnings: Reasons to trust the model less, with their remedies.
        states: By switch, its own words for 0, 1 and so on, such as auto and manual.
    """

    rows: int
    normal_rows: int
    flagged: float
    faults: tuple[FaultSummary, ...]
    spans: tuple[tuple[float, float], ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    upsets: tuple[Upset, ...] = ()
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Difference:
    """A sensor that sets a region apart: its value there, in normal operation, and the gap in deviations."""

    sensor: str
    value: float
    normal: float
    deviations: float


@dataclass(frozen=True)
class Region:
    """A cluster of the map's units. `hits` counts the example rows that fell in it."""

    cluster: int
    label: str
    units: tuple[int, ...]
    hits: int
    sensors: tuple[Difference, ...]
