"""Named and timed columns: what every reader gives, and what training and scoring take."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.recordings.tags import TagMap

NORMAL = "normal"
DEFAULT_ASSET = "default"


@dataclass(frozen=True)
class Recording:
    """Readings in the order they were recorded.

    Attributes:
        sensors: Column names.
        values: (rows, sensors). NaN is a missing value.
        times: (rows,) seconds since the epoch, or None when the source has no time column.
        labels: (rows,) strings: `normal`, a fault's name, or "" for a row that teaches no class.
            None when the source has no labels, in which case every row is normal.
        assets: (rows,) strings, or None for a single asset.
        name: Where the readings came from, for messages.
        units: Engineering unit by sensor, where known.
        advice: What to check, by fault name.
        notes: What the reader decided or noticed, one sentence each, to be shown to the user.
        status: By sensor, how often each text (such as "Bad") stood in for a value.
        tags: The mapping by which its tags have become assets and sensors, if any.
        states: By sensor, its own words for 0, 1 and so on.
        words: By column or tag that has no numbers, how often it gave each text.
    """

    sensors: tuple[str, ...]
    values: NDArray[np.float64]
    times: NDArray[np.float64] | None = None
    labels: NDArray[np.object_] | None = None
    assets: NDArray[np.object_] | None = None
    name: str = "readings"
    units: Mapping[str, str] = field(default_factory=dict)
    advice: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    status: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    tags: TagMap | None = None
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    words: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[Any] | slice) -> "Recording":
        """Some of its rows."""
        columns = {name: getattr(self, name) for name in ("values", "times", "labels", "assets")}
        return replace(self, **{name: column[rows] for name, column in columns.items() if column is not None})


def rows_by_asset(assets: NDArray[np.object_] | None) -> dict[str, NDArray[np.intp] | slice]:
    """Each asset's rows, in order of first appearance. Without assets, all rows, under ""."""
    if assets is None:
        return {"": slice(None)}
    codes: dict[str, int] = {}
    coded = np.fromiter((codes.setdefault(name, len(codes)) for name in assets), np.intp, len(assets))
    groups = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
    return dict(zip(codes, groups, strict=False))
