"""A column for each tag, turned into rows for each asset."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from somwatch.errors import InputError
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import listed
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import DEFAULT_ASSET, NORMAL, Recording, rows_by_asset
from somwatch.recordings.tags import Placement

SPARSEST = 50  # times as many values as were read, that the assets' rows may have room for

# From the asset that readings name, and their names, to where those belong.
Placer = Callable[[str | None, tuple[str, ...]], Placement | None]


class Group(NamedTuple):
    """The names that belong to one asset, in the rows that name the asset `own`."""

    own: str
    asset: str | None
    names: dict[str, str]  # by sensor


def with_tags_mapped(recording: Recording, options: ReadOptions) -> Recording:
    """The recording under `options.tags`, with notes on what that left out. It is never mapped twice."""
    if not options.tags or recording.tags or not len(recording):
        return recording
    mapped, placements = rows_for_assets(recording, options.place_tags)
    notes = placement_notes(placements, options, recording.sensors)
    if (
        mapped.labels is not None
        and any(len(placement.assets) > 1 for placement in placements)
        and not set(mapped.labels.tolist()) <= {NORMAL, ""}
    ):
        notes.append("a row's label applies to each of its assets. Events can name one.")
    all_notes = (*mapped.notes, *(f"{recording.name}: {note}" for note in notes))
    return replace(mapped, notes=all_notes, tags=options.tags)


def of_one_asset(recording: Recording, asset: str | None) -> Recording:
    """Where tags gave several assets, the rows of this one. Any other recording is given back whole."""
    rows = rows_by_asset(recording.assets if recording.tags else None)
    if len(rows) == 1:
        return recording
    if asset not in rows:
        raise InputError(
            f"{recording.name} has tags of several assets. Choose one with --asset: {listed(rows)}."
        )
    return recording.take(rows[asset])


def placement_notes(placements: Sequence[Placement], options: ReadOptions, names: Sequence[str]) -> list[str]:
    if not placements and options.expect_tags and not options.switches_among(names):
        return [f"the pattern or table of tags matches none of {listed(names)}."]
    notes = list(dict.fromkeys(sentence for each in placements for sentence in each.sentences()))
    assets = dict.fromkeys(asset for each in placements for asset in each.assets if asset)
    spellings = Counter(map(plain_name, assets))
    if alike := [asset for asset in assets if spellings[plain_name(asset)] > 1]:
        notes.append(f"these differ only in case or spacing, but are separate assets: {listed(alike)}.")
    return notes


def group_names(
    source: str, names: Mapping[str, Sequence[str]], place: Placer
) -> tuple[list[Group], list[Placement]]:
    """Sort a source's names by asset. They are given by the asset that their rows name, or under ""."""
    groups, placements = [], []
    for own, its in names.items():
        asset = None if own in ("", DEFAULT_ASSET) else own
        placement = place(asset, tuple(its))
        placements += [placement] if placement else []
        by_asset = placement.assets if placement else {asset: dict(zip(its, its, strict=True))}
        groups += [Group(own, *found) for found in by_asset.items()]
    sensors = {sensor for group in groups for sensor in group.names}
    if not sensors:
        raise InputError(f"{source}: no tag can be used; {' '.join(placements[0].sentences())}")
    # A pattern that cuts tags in the wrong place makes many assets, each with sensors of its own.
    if placements and len(groups) * len(sensors) > SPARSEST * sum(len(group.names) for group in groups):
        raise InputError(
            f"{source}: its tags map to {len(groups):,} assets that share few of their {len(sensors):,} "
            "sensors. Check the pattern."
        )
    return groups, placements


def rows_for_assets(recording: Recording, place: Placer) -> tuple[Recording, list[Placement]]:
    """Each row as a row for each asset that has a tag in it, in the same order."""
    numbers = np.arange(len(recording))
    rows = {own: numbers[its] for own, its in rows_by_asset(recording.assets).items()}
    groups, placements = group_names(recording.name, dict.fromkeys(rows, recording.sensors), place)
    if not placements:
        return recording, []
    renamed = {name: sensor for group in groups for sensor, name in group.names.items()}
    sensors = tuple(dict.fromkeys(renamed.values()))
    sources = np.concatenate([rows[group.own] for group in groups])
    order = np.argsort(sources, kind="stable")
    places = np.split(np.argsort(order), np.cumsum([len(rows[group.own]) for group in groups]))
    values, assets = np.full((len(sources), len(sensors)), np.nan), np.empty(len(sources), object)
    old, new = ({name: k for k, name in enumerate(each)} for each in (recording.sensors, sensors))
    for (own, asset, names), there in zip(groups, places, strict=False):
        taken = recording.values[rows[own][:, None], [old[name] for name in names.values()]]
        values[there[:, None], [new[sensor] for sensor in names]] = taken
        assets[there] = asset or DEFAULT_ASSET
    units, unit_notes = units_by_sensor(recording.units, renamed)
    mapped = replace(
        recording,
        sensors=sensors,
        values=values,
        times=None if recording.times is None else recording.times[sources[order]],
        labels=None if recording.labels is None else recording.labels[sources[order]],
        assets=assets if recording.assets is not None or any(group.asset for group in groups) else None,
        units=units,
        status=status_by_sensor(recording.status, renamed),
        notes=(*recording.notes, *(f"{recording.name}: {note}" for note in unit_notes)),
    )
    return mapped, placements


def units_by_sensor(units: Mapping[str, str], renamed: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The first unit of each sensor's tags, and a note if they differ."""
    found: dict[str, str] = {}
    odd = [
        tag for tag, unit in units.items() if tag in renamed and found.setdefault(renamed[tag], unit) != unit
    ]
    return found, [f"in another unit than the same sensor of other assets: {listed(odd)}."] if odd else []


def status_by_sensor(
    status: Mapping[str, Mapping[str, int]], renamed: Mapping[str, str]
) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = {}
    for tag, counts in status.items():
        if tag in renamed and counts:
            found.setdefault(renamed[tag], Counter()).update(counts)
    return found
