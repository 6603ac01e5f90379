"""The one budget for a Redis node's memory, as pure arithmetic.

Readings, assets' states and open alarms come first, and are never given up. Everything else is a tier.
A tier may use any memory that is free, and gives it back in the order of `SHARES`. Workers need no
agreement: each applies the same marks to the node's level, and acts on its own stream's part.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from somwatch_service.store.memory import Tier

# First to be given up first, each with the share of the limit that it keeps while others exceed theirs.
# A new kind of data needs a row here, a size in `Holdings.measure`, and a case in `MemoryPressure._free`.
SHARES = {
    Tier.TRAILS: 0.10,
    Tier.TRENDS: 0.05,
    Tier.CLOSED_EVIDENCE: 0.10,
    Tier.OPEN_EVIDENCE: 0.20,
    Tier.HISTORY: 0.30,
}

# Marks, as shares of the limit. Above the last is room for unread readings, and for commands on their way.
BULK = 0.65  # trails and the full evidence of a flood stop growing, which leaves room for later alarms
HIGH = 0.75  # tiers give back what they hold beyond their shares
CRITICAL = 0.82  # they give up their shares too
PEAK = 0.85  # new evidence may be written before others have made way, so it never counts on more
STEP = 0.005  # freed beyond the need, so that it is not needed again at once
MOST_TRENDS = 0.25  # of the limit, however much is free
USUAL_LIMIT = 1 << 30  # by which trends go in a Redis that has none

SPARE = 0.25  # of the free memory, which workers may use between two measurements
LEAST_SPARE = 0.01  # of the limit, so that a full Redis is not drained with a checkpoint for each entry

ASSET_BYTES = 6000  # besides its state: its latest verdict, and an open alarm with its event


@dataclass(frozen=True)
class Allowance:
    """Bytes for new evidence: whole for a lone alarm, whole for one of a flood, and of a few rows for any."""

    lone: float = math.inf
    flood: float = math.inf
    brief: float = math.inf


@dataclass(frozen=True)
class Budget:
    """A stream's view of its node, in bytes.

    Attributes:
        stored: What the node holds or is promised, less the readings that are only passing through.
        held: By this stream.
        assets: How many this stream has, and then each of the node's others.
        state_bytes: Of one asset.
    """

    limit: int
    stored: float
    held: Mapping[Tier, float]
    assets: tuple[int, ...]
    state_bytes: int

    @property
    def level(self) -> float:
        return self.stored / self.limit

    @property
    def part(self) -> float:
        """The bytes of the limit that are this stream's: half are split evenly, and half by assets."""
        by_assets = (self.assets[0] + 1) / (sum(self.assets) + len(self.assets))
        return self.limit * (1 / len(self.assets) + by_assets) / 2

    @property
    def asset_bytes(self) -> int:
        step = 1 << max(0, self.state_bytes.bit_length() - 3)  # Redis's allocator has four sizes a doubling
        return -(-self.state_bytes // step) * step + ASSET_BYTES

    def excess(self, tier: Tier) -> float:
        return self.held[tier] - SHARES[tier] * self.part

    def to_free(self) -> dict[Tier, float]:
        need = (self.level - HIGH + STEP) * self.part if self.level > HIGH else 0.0
        offers = [(tier, self.excess(tier)) for tier in SHARES]
        if self.level > CRITICAL:
            shares = {tier: min(self.held[tier], share * self.part) for tier, share in SHARES.items()}
            # The records of the past make way for assets, but not for a flood or for another program.
            spared = max(0.0, CRITICAL - sum(self.assets) * self.asset_bytes / self.limit) * self.part
            for tier in (Tier.HISTORY, Tier.TRENDS):
                shares[tier], spared = shares[tier] - spared, max(0.0, spared - shares[tier])
            offers += shares.items()
        freed: dict[Tier, float] = {}
        for tier, size in offers:
            if (taken := min(need, size)) > 0:
                freed[tier], need = freed.get(tier, 0) + taken, need - taken
        return freed

    def for_trends(self) -> float:
        """They grow into what is free, and are thinned to their share before any other tier loses its own."""
        held, share = self.held[Tier.TRENDS], SHARES[Tier.TRENDS] * self.part
        if freed := self.to_free().get(Tier.TRENDS):
            return held - freed
        free = (HIGH - STEP - self.level) * self.part
        return min(MOST_TRENDS * self.part, max(share, held + max(0.0, free)))

    def spare(self, free: float) -> float:
        """This stream's share of it. The rest is for the readings that come meanwhile."""
        return max(SPARE * free / self.limit, LEAST_SPARE) * self.part

    def keeps_trails(self) -> bool:
        return self.level < BULK or (self.level < CRITICAL and self.excess(Tier.TRAILS) < 0)

    def allowance(self) -> Allowance:
        # A few rows for each alarm are worth more than the lower tiers' shares.
        within_share = min(self._for_evidence(PEAK), -self.excess(Tier.OPEN_EVIDENCE))
        brief = max(self._for_evidence(HIGH), within_share)
        return Allowance(self._for_evidence(CRITICAL), self._for_evidence(BULK), brief)

    def _for_evidence(self, mark: float) -> float:
        """What new evidence may take and still leave the level at `mark`, once others have made way."""
        lower = list(SHARES)[: list(SHARES).index(Tier.OPEN_EVIDENCE)]
        room = (mark - self.level) * self.part + sum(max(0.0, self.excess(tier)) for tier in lower)
        from_history = min(-self.excess(Tier.OPEN_EVIDENCE), room + self.excess(Tier.HISTORY))
        return min(max(room, from_history), (PEAK - self.level) * self.part)

    def most_assets(self) -> int:
        """For this stream. More would not fit even with every tier given up, and would keep readings out."""
        more = HIGH * self.limit / self.asset_bytes - sum(self.assets)
        return self.assets[0] + max(0, int(more / len(self.assets)))  # all may be growing at once
