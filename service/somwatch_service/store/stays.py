"""The streams that an asset has been on.

A worker commits only to its own stream's keys, so an asset that moves leaves a part of its trend on each.
The parts stay where they were written, each as safe from crashes as the rest, and are joined when read.
"""

from collections import defaultdict
from collections.abc import Sequence

from somwatch_service.store.health import as_of_now
from somwatch_service.store.keys import Keys
from somwatch_service.store.records import Asset, decode_assets
from somwatch_service.store.roster import Roster
from somwatch_service.store.server import Server


def follows(stay: Asset, earlier: Asset) -> bool:
    """Whether an asset has gone on in this stay. A back-fill or a copy says nothing of how it is now."""
    if not stay.readings or stay.heard_at <= earlier.heard_at:
        return False
    time, before = stay.read_at, earlier.read_at
    return time is None or before is None or time > before


class Stays:
    def __init__(self, server: Server, roster: Roster) -> None:
        self._server, self._roster = server, roster

    def elsewhere(self, assets: Sequence[Asset], among: Sequence[Keys] = ()) -> dict[str, list[Asset]]:
        """By name, each asset as its other streams last had it, unless it has been retired from them."""
        stays: dict[str, list[Asset]] = defaultdict(list)
        for keys in among or map(Keys, self._roster.streams_ever()):
            names = {asset.asset.encode() for asset in assets if asset.stream != keys.stream}
            if len(names) > 1:  # of a whole fleet, few have moved
                names.intersection_update(self._server.call(keys.live, "HKEYS", keys.live))
            if not names:
                continue
            live, retiring = self._server.run(
                keys.live, ("HMGET", keys.live, *names), ("HMGET", keys.retiring, *names)
            )
            if found := decode_assets(data for data, gone in zip(live, retiring, strict=True) if not gone):
                for stay in as_of_now(self._server, keys, found):
                    stays[stay.asset].append(stay)
        return stays

    def of(self, asset: Asset) -> list[Asset]:
        """All of one asset's, with its present one last."""
        return [*self.elsewhere([asset])[asset.asset], asset]
