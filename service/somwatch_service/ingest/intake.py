"""What decoding remembers of an asset from one entry to the next. It is saved with the asset's state.

Times are the readings' own, in seconds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from somwatch.values import QualityCode

Samples = dict[str, tuple[float, float]]  # value and time, by sensor

# For which rows are held open for tags that come late. Gateways commonly flush every 15 minutes.
LONGEST_WAIT_S = 3600.0
FULL_ROUND = 3  # turns, after which the source that came second has shown how far it lags


@dataclass(slots=True)
class Scan:
    """A row that is being assembled."""

    opened: float
    newest: float
    samples: Samples


@dataclass(slots=True)
class Track:
    """Tags whose times rise together: the live ones, or those of a back-fill or of a clock set back."""

    scans: list[Scan] = field(default_factory=list)  # oldest first
    held: Samples = field(default_factory=dict)  # as of the last row
    heard: dict[str, float] = field(default_factory=dict)  # each tag's latest time
    newest: float = -math.inf
    last_began: float = -math.inf  # the times of the last row's first tag, and of its last
    last_time: float = -math.inf
    lag: float = 0.0  # by which some tags come after others,
    lag_seen: float = 0.0  # and when that was last seen
    advanced: float = 0.0  # when the oldest open row last got a tag, by that entry's arrival
    longest_wait: float = LONGEST_WAIT_S
    idle: int = 0  # rows that the other track has made since this one had a value


@dataclass(slots=True)
class Intake:
    tracks: list[Track] = field(default_factory=list)  # at most two
    skips: dict[str, tuple[float, float]] = field(default_factory=dict)  # by tag: evidence, and its last gap
    on_change: bool = False  # its tags are sent only when they change
    sensors: tuple[str, ...] = ()  # in its last entry that lacked some and was not marked partial,
    others: tuple[str, ...] = ()  # and that entry's other names
    turns: int = 0  # that sources of such entries have taken, once two have shared no sensor
    packed_id: bytes = b""
    opc_da: bool = False  # it has sent one of OPC DA's good codes, so by 0 it means bad
    # Only as format 1 stored it: one open row.
    latest: Samples = field(default_factory=dict)
    fresh: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.latest:
            heard = {sensor: time for sensor, (_, time) in self.latest.items()}
            samples = {sensor: self.latest.pop(sensor) for sensor in sorted(self.fresh)}
            times = [time for _, time in samples.values()]
            scans = [Scan(min(times), max(times), samples)] if samples else []
            self.tracks = [Track(scans, self.latest, heard, max(heard.values()))]
            self.latest, self.fresh = {}, set()

    def accepts(self, qualities: Sequence[QualityCode]) -> bool:
        """Whether a reading with these qualities is good. Learns from them which codes the source uses."""
        good = True
        for code in qualities:
            self.opc_da |= code.shows_opc_da
            good &= code.is_good(self.opc_da)
        return good

    def is_part(self, sensors: tuple[str, ...], others: tuple[str, ...]) -> bool:
        """Whether an entry that lacks sensors is part of a row. It is, once two have shared no sensor."""
        if sensors != self.sensors:
            apart = bool(self.sensors) and set(sensors).isdisjoint(self.sensors)
            self.turns = min(self.turns + (apart or self.turns > 0), FULL_ROUND)
        self.sensors, self.others = sensors, others
        return self.turns > 0

    def is_whole_again(self, sensors: tuple[str, ...], others: tuple[str, ...]) -> bool:
        """Whether `is_part` would say no, and learn nothing."""
        return not self.turns and (sensors, others) == (self.sensors, self.others)
