"""Tags in a request's readings, by the mappings of the models in service."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from fastapi import HTTPException

from somwatch.errors import InputError
from somwatch.recordings.tags import Placement
from somwatch_service.api import limits
from somwatch_service.ingest.tags import AssetPart, TagRouter
from somwatch_service.names import asset_name

Reading = dict[str, Any]
_Split = tuple[Reading, list[AssetPart], Placement | None]


def by_sensor(router: TagRouter, readings: Sequence[Reading]) -> tuple[list[Reading], list[str]] | None:
    """A reading for each asset, under the sensors' names, and notes. None if there are no tags."""
    found = list(_split(router, readings))
    if not any(placement for _, _, placement in found):
        return None
    split = [[part.by_sensor for part in parts] or [reading] for reading, parts, _ in found]
    return list(chain.from_iterable(split)), _notes(found)


def by_tag(router: TagRouter, readings: Sequence[Reading]) -> tuple[list[Reading], list[str]]:
    """A reading for each asset, so that each can go to its own stream, and notes.

    The tags keep their names, and the unknown ones go along, so that the worker reports them too: a sender
    such as Telegraf never shows the reply.
    """
    found, split = list(_split(router, readings)), []
    for reading, parts, placement in found:
        if placement and parts:
            parts[0].by_tag.update((name, reading[name]) for name in placement.unknown if name in reading)
        split += [part.by_tag for part in parts] or [reading]
    return split, _notes(found)


def _split(router: TagRouter, readings: Sequence[Reading]) -> Iterator[_Split]:
    total = 0
    for number, reading in enumerate(readings, 1):
        try:
            parts, placement = router.parts(asset_name(reading.get("asset")), reading) or ([], None)
        except InputError as error:
            raise InputError(f"Reading {number}: {error}") from None
        if (total := total + max(len(parts), 1)) > limits.READINGS:
            detail = f"These tags make more than {limits.READINGS:,} readings of assets. Send them in parts."
            raise HTTPException(413, detail)
        yield reading, parts, placement


def _notes(found: Sequence[_Split]) -> list[str]:
    placements = {id(placement): placement for _, _, placement in found if placement}.values()
    remarks = {name: why for placement in placements for name, why in placement.remarks.items()}
    return [f"Some names were {sentence}" for sentence in Placement({}, (), remarks).sentences()]
