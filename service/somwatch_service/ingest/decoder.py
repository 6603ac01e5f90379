"""A batch of stream entries as arrays.

`entries.py` defines what an entry means. Ordinary entries of known assets take a fast path here, column
by column, with no Python for each value; whatever that path is unsure of goes the long way.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError
from somwatch.recordings.recording import DEFAULT_ASSET
from somwatch.values import QualityCode, epoch_seconds, is_moment, moment, quality
from somwatch_service.ingest.assembly import InputLayout, Rows, assemble
from somwatch_service.ingest.columns import FEWEST, EntryTable, tables
from somwatch_service.ingest.entries import MAX_JSON_BYTES, Entry, Message, entry_time, parse_entry
from somwatch_service.ingest.frames import Frame
from somwatch_service.ingest.intake import Intake
from somwatch_service.ingest.json_readings import ABSENT, plain_json
from somwatch_service.ingest.readings import FieldRoles, Reading, Unmatched, field_roles
from somwatch_service.ingest.tags import TagRouter
from somwatch_service.names import asset_name

SLOT_BITS = 32  # a place is a layout's number, shifted, plus the asset's slot among those that use it
SLOT_MASK = (1 << SLOT_BITS) - 1
PROBLEMS_SHOWN = 5  # of one entry, in its dead letter
PORTION_VALUES = 1 << 20  # rows times their model's sensors


class Directory(Protocol):
    """The assets of a stream."""

    @property
    def layouts(self) -> Sequence[InputLayout]: ...
    @property
    def places(self) -> Mapping[str, int]: ...
    @property
    def intakes(self) -> Mapping[str, Intake]: ...
    @property
    def tags(self) -> TagRouter: ...

    def intake(self, asset: str) -> Intake:
        """What is remembered of a known asset, about to be changed."""

    def layout_of(self, asset: str) -> int:
        """The number of an asset's layout, whether or not the asset is known."""

    def admit(self, assets: Sequence[str], ignored: Sequence[str]) -> None:
        """Give places to new assets. Raises InputError, admitting none, if there is no room."""

    def ignore(self, asset: str, names: Sequence[str]) -> None:
        """Show that a known asset has sent names that fit no sensor."""


class DecodedRows(NamedTuple):
    """Readings for one layout."""

    entries: NDArray[np.int64]  # each row's entry, counted from the start of the batch
    slots: NDArray[np.int64]
    times: NDArray[np.float64]
    values: NDArray[np.float64]

    def part(self, rows: slice) -> "DecodedRows":
        return DecodedRows(self.entries[rows], self.slots[rows], self.times[rows], self.values[rows])


class _Portion:
    """Readings that have yet to be handed on, by layout. `values` counts those that came in frames."""

    def __init__(self) -> None:
        self.parts: dict[int, list[DecodedRows]] = defaultdict(list)
        self.singles: dict[int, list[tuple[int, int, float, list[float]]]] = defaultdict(list)
        self.values = 0

    def take(self, until: int | None = None) -> dict[int, DecodedRows]:
        """All of them, or those up to an entry: the fast path has decoded later ones already."""
        for layout, own in self.singles.items():
            self.parts[layout].append(DecodedRows(*map(np.array, zip(*own, strict=True))))
        taken = {layout: _merge(rows) for layout, rows in self.parts.items()}
        self.parts, self.singles, self.values = defaultdict(list), defaultdict(list), 0
        if until is not None:
            for layout, rows in taken.items():
                end = int(np.searchsorted(rows.entries, until, "right"))
                self.parts[layout].append(rows.part(slice(end, None)))
                taken[layout] = rows.part(slice(end))
        return {layout: rows for layout, rows in taken.items() if len(rows.slots)}


def decode(
    entries: Sequence[Entry], directory: Directory, rejected: list[tuple[Entry, str]]
) -> Iterator[dict[int, DecodedRows]]:
    """The readings by layout, in the order they were sent. `rejected` gets the refused entries, with why.

    They come in portions, so that what scoring needs beside a batch does not grow with its frames.
    """
    portion = _Portion()
    waiting, mapped = np.ones(len(entries), bool), bool(directory.tags)
    if len(entries) >= FEWEST and directory.places and not mapped:  # any field could be a tag
        for table in tables(entries):
            with suppress(UnicodeError):  # in an asset's name
                for layout, rows in _fast_path(entries, table, directory):
                    portion.parts[layout].append(rows)
                    waiting[rows.entries] = False

    for index in np.flatnonzero(waiting).tolist():
        try:
            parsed = parse_entry(entries[index])
            found, problems = _by_asset(parsed, directory) if mapped else ((parsed,), [])
        except InputError as error:
            found, problems = (), [str(error)]
        arrived = entry_time(entries[index][0])
        for parsed in found:
            try:  # each apart, so that one machine's bad values cost the others nothing
                if isinstance(parsed, Frame):
                    for layout, rows in _frame_rows(index, parsed, directory, arrived):
                        portion.parts[layout].append(rows)
                        portion.values += rows.values.size
                        if portion.values >= PORTION_VALUES:
                            yield portion.take(until=index)
                else:
                    vectors = _vectors(parsed, directory, arrived)
                    place = directory.places[parsed.asset]
                    for time, values in vectors:
                        portion.singles[place >> SLOT_BITS].append((index, place & SLOT_MASK, time, values))
            except InputError as error:
                if isinstance(error, Unmatched):
                    _show_unmatched(parsed, error.names, directory, admit=True)
                whose = f"{parsed.asset!r}: " if len(found) > 1 and isinstance(parsed, Message) else ""
                problems.append(f"{whose}{error}")
        if problems:
            rejected.append((entries[index], " ".join(problems[:PROBLEMS_SHOWN])))
    yield portion.take()


def _show_unmatched(parsed: Message | Frame, names: Sequence[str], directory: Directory, admit: bool) -> None:
    """An asset that sends only such names is admitted, so that it is seen to go unwatched.

    An entry that names neither an asset nor a sensor is no sign of a machine, and admits nobody.
    """
    named = parsed.asset if isinstance(parsed, Message) else parsed.assets
    for sender in [named] if isinstance(named, str) else dict.fromkeys(named):
        for asset, own in directory.tags.owners(names, sender).items():
            if asset in directory.places:
                directory.ignore(asset, own)
            elif admit and asset != DEFAULT_ASSET:
                with suppress(InputError):  # the entry's dead letter is enough
                    directory.admit([asset_name(asset)], own)


def _by_asset(parsed: Message | Frame, directory: Directory) -> tuple[Sequence[Message | Frame], list[str]]:
    """An entry with its tags mapped, and what there is to report of names that were left out."""
    tags = directory.tags
    if isinstance(parsed, Frame):
        frame, placements = tags.frame(parsed)
        if unknown := [name for placement in placements for name in placement.unknown]:
            _show_unmatched(parsed, unknown, directory, admit=False)
        return [frame], [text for placement in placements for text in tags.news(placement)]
    if not (split := tags.parts(parsed.asset, parsed.fields)):
        return [parsed], []
    parts, placement = split
    if placement.unknown:
        _show_unmatched(parsed, placement.unknown, directory, admit=False)
    if not parts:
        raise InputError(f"No tag can be used; {' '.join(placement.sentences())}")
    return [Message(part.asset, parsed.time, part.by_sensor) for part in parts], list(tags.news(placement))


def _merge(parts: list[DecodedRows]) -> DecodedRows:
    columns: list[Any] = list(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True)))
    if (columns[0][1:] < columns[0][:-1]).any():
        order = np.argsort(columns[0], kind="stable")
        columns = [column[order] for column in columns]
    # Writable too, or a frame of one row would have the kernels compiled again while the lease runs out.
    return DecodedRows._make(np.require(column, requirements=["C", "A", "W"]) for column in columns)


def _vectors(message: Message, directory: Directory, arrived: float) -> Rows:
    asset, time, fields = message
    layout = directory.layouts[directory.layout_of(asset)]
    reading, names = Reading(fields, layout.sensors), layout.sensors.names
    values, partial = reading.values()
    if asset not in directory.places:
        directory.admit([asset], () if partial else reading.roles.others)
    if reading.roles.sensors and len(values) < len(names):
        directory.ignore(asset, reading.roles.others)  # one of them may be a sensor's new name
        partial = partial or directory.intake(asset).is_part(*_shape(reading.roles))
    if partial or reading.roles.qualities:
        intake = directory.intake(asset)
        if reading.roles.qualities and not intake.accepts(reading.qualities()):
            values = dict.fromkeys(values, math.nan)
        if partial:
            return assemble(intake, time, values, layout, arrived)
    return [(time, [values.get(sensor, math.nan) for sensor in names])]


def _shape(roles: FieldRoles) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(roles.sensors), roles.others


def _frame_rows(
    index: int, frame: Frame, directory: Directory, arrived: float
) -> Iterator[tuple[int, DecodedRows]]:
    """A frame is taken or refused whole, before any of its rows is given."""
    assets = [frame.assets] if isinstance(frame.assets, str) else frame.assets
    places = _places(assets, directory)
    if places.min() < 0:
        new = list(dict.fromkeys(asset_name(asset) for asset in assets if asset not in directory.places))
        known: set[str] = set()
        for layout in set(map(directory.layout_of, new)):
            sensors = directory.layouts[layout].sensors.names
            frame.part(slice(0)).values(sensors)  # a frame that is refused must admit nobody
            known.update(field_roles(frame.sensors, sensors).sensors.values())
        directory.admit(new, sorted(set(frame.sensors) - known))
        places = _places(assets, directory)
    if frame.id:
        memory = directory.intake(assets[0])
        if memory.packed_id == frame.id:
            return  # its sender never saw the reply
        memory.packed_id = frame.id
    models = [directory.layouts[layout].sensors.names for layout, _ in _by_layout(places)]
    if len(models) > 1:
        for sensors in models:
            frame.part(slice(0)).values(sensors)
    places, step = np.broadcast_to(places, len(frame.times)), -(-PORTION_VALUES // max(map(len, models)))
    for start in range(0, len(places), step):
        rows = slice(start, start + step)
        yield from _laid_out(
            index, frame if len(places) <= step else frame.part(rows), places[rows], directory, arrived
        )


def _laid_out(
    index: int, frame: Frame, places: NDArray[np.int64], directory: Directory, arrived: float
) -> Iterator[tuple[int, DecodedRows]]:
    for layout, chosen in _by_layout(places):
        sensors, slots = directory.layouts[layout].sensors.names, places[chosen] & SLOT_MASK
        rows = DecodedRows(
            np.full(len(slots), index), slots, frame.times[chosen], frame.values(sensors)[chosen]
        )
        if frame.sensors != sensors and len((roles := field_roles(frame.sensors, sensors)).sensors) < len(
            sensors
        ):
            owners = (
                [frame.assets] * len(slots) if isinstance(frame.assets, str) else _pick(frame.assets, chosen)
            )
            rows = _joined(rows, owners, roles, directory.layouts[layout], directory, arrived)
        if len(rows.slots):
            yield layout, rows


def _joined(
    rows: DecodedRows,
    owners: list[str],
    roles: FieldRoles,
    layout: InputLayout,
    directory: Directory,
    arrived: float,
) -> DecodedRows:
    """The rows of a frame that lacks sensors, with those that are only parts assembled."""
    shape, in_parts = _shape(roles), set()
    for asset in dict.fromkeys(owners):
        if not ((intake := directory.intakes.get(asset)) and intake.is_whole_again(*shape)):
            directory.ignore(asset, roles.others)
            if directory.intake(asset).is_part(*shape):
                in_parts.add(asset)
    if not in_parts:
        return rows
    joined = []
    for asset, entry, slot, time, values in zip(owners, *(column.tolist() for column in rows), strict=True):
        vectors = [(time, values)]
        if asset in in_parts:
            sent = {
                name: value
                for name, value in zip(layout.sensors.names, values, strict=True)
                if name in roles.sensors
            }
            vectors = assemble(directory.intake(asset), time, sent, layout, arrived)
        joined += [(entry, slot, *vector) for vector in vectors]
    columns: Any = map(np.array, zip(*joined, strict=True)) if joined else (each[:0] for each in rows)
    return DecodedRows._make(columns)


def _places(assets: Sequence[Any], directory: Directory) -> NDArray[np.int64]:
    return np.fromiter(map(directory.places.get, assets, repeat(-1)), np.int64, len(assets))


def _by_layout(places: NDArray[np.int64]) -> list[tuple[int, slice | NDArray[np.intp]]]:
    """Which rows use each layout, leaving out those of unknown assets."""
    layouts = places >> SLOT_BITS
    if layouts.min() == layouts.max() >= 0:
        return [(int(layouts[0]), slice(None))]
    return [
        (layout, np.flatnonzero(layouts == layout)) for layout in np.unique(layouts).tolist() if layout >= 0
    ]


def _fast_path(
    entries: Sequence[Entry], table: EntryTable, directory: Directory
) -> Iterator[tuple[int, DecodedRows]]:
    indices, payloads = table.indices, table.column("data") or table.column("body")
    if payloads and max(map(len, payloads)) > MAX_JSON_BYTES:
        return
    one_model, objects = len(directory.layouts) == 1, None
    assets: list[Any]
    if "asset" in table.columns:
        assets = list(map(bytes.decode, table.column("asset")))
    elif payloads:
        # With one model, a single pass gives the assets and the values. With more, it takes two.
        objects = plain_json(directory.layouts[0].sensors.names if one_model else ()).entries(payloads)
        assets = [DEFAULT_ASSET if asset is None else asset for asset in objects.assets]
    else:
        assets = [DEFAULT_ASSET] * len(indices)

    places = _places(assets, directory)
    for layout, chosen in _by_layout(places):
        sensors, own = directory.layouts[layout].sensors, indices[chosen]
        roles = field_roles(tuple(table.columns), sensors.names)
        qualities = [_pick(table.column(name), chosen) for name in roles.qualities]
        stamps: list[Any] = [None] * len(own)
        if not payloads:
            if len(roles.sensors) < len(sensors.names):
                # Any other entry of the batch could show these to be parts of rows.
                shape, intakes = _shape(roles), map(directory.intakes.get, set(_pick(assets, chosen)))
                if len(indices) < len(entries) or not all(it and it.is_whole_again(*shape) for it in intakes):
                    continue
            values = table.numbers(sensors)[chosen]
        elif roles.sensors:
            continue
        else:
            found, part = (objects, chosen) if objects and one_model else (None, slice(None))
            found = found or plain_json(sensors.names).entries(_pick(payloads, chosen))
            values, stamps = found.values[part], _pick(found.stamps, part)
            qualities += [_pick(column, part) for column in found.qualities]
        if "time" in table.columns:
            stamps = _pick(table.column("time"), chosen)
        rows = DecodedRows(own, places[chosen] & SLOT_MASK, _times(stamps, entries, own), values)
        # A single value may be a tag, and no value or no time needs a reason.
        plain = (np.count_nonzero(values == values, axis=1) > 1) & (rows.times == rows.times)
        plain &= ~(values == ABSENT).any(axis=1)
        for column in qualities:
            if doubtful := {cell for cell in set(column) if quality(cell) is not QualityCode.GOOD}:
                plain &= [cell not in doubtful for cell in column]
        yield layout, rows if plain.all() else DecodedRows(*(column[plain] for column in rows))


def _pick(items: list[Any], chosen: slice | NDArray[np.intp]) -> list[Any]:
    return items if isinstance(chosen, slice) else list(map(items.__getitem__, chosen.tolist()))


def _times(stamps: list[Any], entries: Sequence[Entry], indices: NDArray[np.int64]) -> NDArray[np.float64]:
    with suppress(TypeError, ValueError):
        seconds = epoch_seconds(np.fromiter(map(float, stamps), np.float64, len(stamps)))
        if is_moment(seconds).all():
            return seconds
    found = (
        entry_time(entries[index][0]) if stamp is None else moment(stamp)
        for stamp, index in zip(stamps, indices.tolist(), strict=True)
    )
    return np.fromiter(found, np.float64, len(stamps))
