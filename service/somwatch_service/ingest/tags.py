"""Readings whose names are tags, as readings of each of their assets. `recordings.tags` has the rule."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from somwatch.recordings.recording import DEFAULT_ASSET, Recording
from somwatch.recordings.tag_columns import rows_for_assets
from somwatch.recordings.tags import LONGEST_TAG, Placement, TagMap, place_tags
from somwatch_service.ingest.frames import Frame
from somwatch_service.ingest.readings import field_roles
from somwatch_service.names import asset_name

MOST_NAMED = 10_000  # names whose being left out is remembered; any more are reported every time


class AssetPart(NamedTuple):
    """One asset's share of a reading, twice. Both have the reading's time and quality, and that asset."""

    asset: str
    by_sensor: dict[str, Any]
    by_tag: dict[str, Any]


class TagRouter:
    """The mappings of the models in service, in order of precedence, and each asset's sensors."""

    def __init__(self, maps: Iterable[TagMap], sensors_of: Callable[[str], tuple[str, ...]]) -> None:
        self._maps = [tag_map for tag_map in maps if tag_map]
        self._sensors_of = lru_cache(maxsize=4096)(lambda asset: sensors_of(asset or DEFAULT_ASSET))
        self._place = lru_cache(maxsize=512)(self._placed)
        self._named: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._maps)

    def parts(self, asset: str, fields: Mapping[str, Any]) -> tuple[list[AssetPart], Placement] | None:
        """None for a reading without tags."""
        own = None if asset == DEFAULT_ASSET else asset
        roles = field_roles(tuple(fields), self._sensors_of(own))
        chosen = {*roles.sensors.values(), *roles.others}
        if placement := self._place(own, tuple(name for name in fields if name in chosen)):
            shared = {name: value for name, value in fields.items() if name not in chosen}

            def share(sensors: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
                by_sensor = {sensor: fields[name] for sensor, name in sensors.items()}
                return shared | by_sensor, shared | {name: fields[name] for name in sensors.values()}

        elif roles.tag and not roles.sensors and (placement := self._place(own, (str(fields[roles.tag]),))):

            def share(sensors: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
                return {**fields, str(roles.tag): next(iter(sensors))}, dict(fields)

        else:
            return None
        assets = [asset_name(name) for name in placement.assets]
        shares = zip(assets, map(share, placement.assets.values()), strict=True)
        return [
            AssetPart(name, *(form | {"asset": name} for form in forms)) for name, forms in shares
        ], placement

    def frame(self, frame: Frame) -> tuple[Frame, list[Placement]]:
        """The frame with a row for each asset that has a tag in it, and where its names went."""
        if not self._may_hold_tags(frame.sensors):
            return frame, []
        own = [frame.assets] * len(frame.times) if isinstance(frame.assets, str) else frame.assets
        sent = Recording(
            frame.sensors, frame.table, frame.times, assets=np.array(own, object), name="The frame"
        )
        rows, placements = rows_for_assets(sent, self._place)
        assert rows.assets is not None
        assert rows.times is not None
        return Frame(rows.assets.tolist(), rows.sensors, rows.times, rows.values, frame.id), placements

    def news(self, placement: Placement) -> Iterator[str]:
        """What was left out of an entry that was used. Each name is reported only once."""
        new = {name: why for name, why in placement.remarks.items() if name[:LONGEST_TAG] not in self._named}
        if len(self._named) < MOST_NAMED:
            self._named.update(name[:LONGEST_TAG] for name in new)
        for sentence in placement._replace(remarks=new).sentences():
            yield f"The entry was used, but some names were {sentence}"

    def owners(self, names: Iterable[str], asset: str) -> dict[str, list[str]]:
        """Names that fit no sensor, by the asset that a mapping gives them or else that their entry names."""
        owners: dict[str, list[str]] = {}
        for name in names:
            mapped = (target.asset for tag_map in self._maps for target in tag_map.targets(name))
            owner = next(filter(None, mapped), asset)
            if owner != DEFAULT_ASSET or not self._maps:
                owners.setdefault(owner, []).append(name)
        return owners

    def _placed(self, own: str | None, names: tuple[str, ...]) -> Placement | None:
        return place_tags(self._maps, names, own, self._sensors_of)

    def _may_hold_tags(self, names: tuple[str, ...]) -> bool:
        return any(tag_map.targets(name) for name in names for tag_map in self._maps)
