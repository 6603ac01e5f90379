"""Tables in which each value has its own time: a row per tag and time, or a time column per sensor."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.entries import settle
from somwatch.recordings.header import MAX_COLUMNS
from somwatch.recordings.labels import Spellings
from somwatch.recordings.notes import Notes, counted, listed
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording
from somwatch.recordings.roles import is_ignored
from somwatch.recordings.rows import read_assets, read_labels, time_range
from somwatch.recordings.states import states_of
from somwatch.recordings.tag_columns import group_names, placement_notes, status_by_sensor, units_by_sensor
from somwatch.recordings.wide_form import note_status

MAX_CELLS = 500_000_000  # of the assembled table: 4 GB
_HOLD_INTERVALS = 3  # how long a periodic tag's value stands, in its own intervals

Floats = NDArray[np.float64]


def read_long(
    parts: Sequence[pl.DataFrame], label: str | None, options: ReadOptions, notes: Notes
) -> Recording:
    """Assemble rows of all sensors from `table_entries`, whose labels came from the column `label`."""
    read = settle(parts, options, notes)
    entries = read.frame
    tags = entries.group_by("tag", maintain_order=True).agg(pl.col("value").is_not_nan().any()).rows()
    tags = [(tag, alive or bool(states_of(tag, read.words.get(tag, {})))) for tag, alive in tags]
    if ignored := [tag for tag, _ in tags if is_ignored(tag, options)]:
        notes.add(f"left out as asked: {listed(ignored)}.")
    if dead := [tag for tag, alive in tags if not alive and not is_ignored(tag, options)]:
        notes.add(f"left out for having no good value: {listed(dead)}.")
    sensors = [tag for tag, alive in tags if alive and not is_ignored(tag, options)]
    entries = entries.filter(pl.col("tag").cast(pl.String).is_in(sensors))
    renamed, has_assets = dict(zip(sensors, sensors, strict=True)), (entries["asset"] != "").any()
    if options.tags and sensors:
        entries, renamed = _mapped(entries, options, notes)
        sensors = list(dict.fromkeys(renamed.values()))
        has_assets |= (entries["asset"] != "").any()
    if not 0 < len(sensors) <= MAX_COLUMNS:
        raise notes.error(f"it has {len(sensors):,} tags with good values; 1 to {MAX_COLUMNS:,} can be read.")
    entries = _without_repeats(entries, notes)

    since, until = time_range(options)
    machines = entries.partition_by("asset", maintain_order=True)
    grids = [_grid(own, options.step_s, notes) for own in machines]
    wanted = [grid[(grid >= since) & (grid < until)] for grid in grids]
    times = np.concatenate(wanted)
    if outside := sum(map(len, grids)) - len(times):
        notes.add(f"outside the time asked for: {counted(outside, 'row')}.")
    if len(times) * len(sensors) > MAX_CELLS:
        raise notes.error(f"it makes {len(times):,} rows of {len(sensors):,} tags. Give a longer --step.")
    values = np.full((len(times), len(sensors)), np.nan)
    labels, assets = np.full(len(times), "", object), np.empty(len(times), object)
    position = {tag: k for k, tag in enumerate(sensors)}
    held: dict[str, None] = {}
    spellings = Spellings(notes)
    start = 0
    for own, grid, kept in zip(machines, grids, wanted, strict=True):
        rows = slice(start, start := start + len(kept))
        for (tag,), series in own.partition_by("tag", as_dict=True).items():
            values[rows, position[str(tag)]], holds = _sample(series, grid, kept)
            if holds:
                held[str(tag)] = None
        assets[rows] = own["asset"][0]
        if label and len(own := own.drop_nulls("label")):
            latest = np.searchsorted(own["time"].to_numpy(), kept, "right") - 1
            labels[rows] = read_labels(
                pl.DataFrame({label: own["label"].gather(latest.clip(0))}), label, spellings
            )
    if held:
        notes.add(f"logged less often than the rows, so held between their values: {listed(held)}.")
    status = status_by_sensor(read.status, renamed)
    units, unit_notes = units_by_sensor(read.units, renamed)
    for note in unit_notes:
        notes.add(note)
    note_status(status, notes)
    return Recording(
        tuple(sensors),
        values,
        times,
        labels if label else None,
        read_assets(pl.DataFrame({"asset": assets.tolist()}, {"asset": pl.String}), "asset")
        if has_assets
        else None,
        notes.source,
        units,
        notes=notes.sentences(),
        status=status,
        tags=options.tags or None,
        words=dict(read.words),
    )


def _mapped(entries: pl.DataFrame, options: ReadOptions, notes: Notes) -> tuple[pl.DataFrame, dict[str, str]]:
    """The entries under their assets and sensors, and the sensor of each tag that is used."""
    entries = entries.with_columns(pl.col("asset", "tag").cast(pl.String))
    tags = entries.group_by("asset", maintain_order=True).agg(pl.col("tag").unique(maintain_order=True))
    groups, placements = group_names(notes.source, dict(tags.rows()), options.place_tags)
    for note in placement_notes(placements, options, tags["tag"][0].to_list()):
        notes.add(note)
    lines = [
        (own, tag, asset or own, sensor) for own, asset, found in groups for sensor, tag in found.items()
    ]
    mapping = pl.DataFrame(lines, ["asset", "tag", "whose", "sensor"], orient="row")
    mapped = entries.join(mapping, ["asset", "tag"], maintain_order="left_right")
    renamed = {tag: sensor for _, tag, _, sensor in lines}
    return mapped.with_columns(asset="whose", tag="sensor").drop("whose", "sensor"), renamed


def _without_repeats(entries: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Sorted by time, with the last of the values that share a tag and a time."""
    single = entries.unique(["asset", "tag", "time"], keep="last", maintain_order=True)
    if repeats := entries.height - single.height:
        if entries.n_unique(["asset", "tag", "time", "value"]) > 1.2 * single.height:
            raise notes.error(
                "its tags have several values at a time. Name the machines with --asset-column."
            )
        notes.add(f"{counted(repeats, 'value')} repeated a tag and time; the last of each was kept.")
    return single.sort("time", maintain_order=True)


def _grid(entries: pl.DataFrame, step: float | None, notes: Notes) -> Floats:
    """The rows' times: those that the tags share, or else even steps. Silence makes no rows."""
    times: Floats = np.unique(entries["time"].to_numpy())
    if step is None:
        tags = entries.group_by("tag").agg(pl.len(), pl.col("time").diff().median()).sort("len", "time")
        busy = tags.filter(pl.col("len") >= tags["len"][-1] / 2)["tag"]
        shared = np.unique(entries.filter(pl.col("tag").is_in(busy.implode()))["time"].to_numpy())
        if len(shared) <= 1.1 * tags["len"][-1]:
            # A slow tag's value joins the next row. It makes a row of its own only where none follows soon.
            wait = np.append(shared, np.inf)[np.searchsorted(shared, times)] - times
            return np.compress((wait == 0) | (wait > (tags["time"][-1] or 0)), times)
        # The interval of the tag that holds the middle entry, so that a few slow or fast tags do not set it.
        typical = tags.filter(pl.col("len").cum_sum() >= entries.height / 2)["time"][0] or 1.0
        step = max(round(typical) if typical > 5 else float(f"{typical:.1g}"), 0.001)
        notes.add(f"its tags are logged at different times, so rows were made every {step:g} s (see --step).")
    # Rounded up, so that no row holds a value from its future.
    ticks: Floats = np.unique(np.ceil((times / step).round(6)))
    return (ticks * step).round(6)


def _sample(series: pl.DataFrame, grid: Floats, kept: Floats) -> tuple[Floats, bool]:
    """One tag's value at the times `kept` of the grid, and whether it is held from row to row."""
    times, values = series["time"].to_numpy(), series["value"].to_numpy()
    latest = np.searchsorted(times, kept + 1e-6, "right") - 1
    age = kept - times[latest]
    if len(times) >= 0.9 * len(grid) and np.isin(times, grid).all():
        longest = 0.0  # logged with every row, so a row without it lacks it
    else:
        gaps = np.diff(times)
        periodic = len(gaps) >= 3 and np.quantile(gaps, 0.9) <= 1.5 * np.quantile(gaps, 0.1)
        # A tag that is logged on change stands until it changes.
        longest = _HOLD_INTERVALS * float(np.median(gaps)) if periodic else np.inf
        longest = max(longest, float(np.diff(grid).min(initial=np.inf)))
    return np.where((latest >= 0) & (age <= longest), values[latest], np.nan), len(times) < 0.9 * len(grid)
