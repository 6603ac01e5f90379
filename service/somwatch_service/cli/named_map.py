"""What `somwatch map` keeps in a file: a map, with the names and scales of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.errors import InputError, ModelFileError
from somwatch.recordings import ReadOptions, as_recordings
from somwatch.recordings.notes import listed
from somwatch.som import Map, cluster_units, label_units, save_map
from somwatch.som.checks import Floats, Ints
from somwatch.som.storage import read_arrays
from somwatch_service.cli.reading import show_notes


@dataclass(frozen=True)
class LabelledRows:
    """The rows of several files, one after another. A row without a label has ""."""

    sensors: tuple[str, ...]
    values: Floats
    labels: NDArray[np.object_]

    def scaling(self, raw: bool) -> Floats:
        """(2, sensors): the centre and the scale that give each column mean 0 and deviation 1."""
        if raw:
            return np.outer([0.0, 1.0], np.ones(len(self.sensors)))
        known = np.ma.masked_invalid(self.values)
        varies = np.ma.filled(known.max(axis=0) > known.min(axis=0), False)
        return np.array([known.mean(axis=0).filled(0), np.where(varies, known.std(axis=0), 1)])


def read_table(
    files: Sequence[Path], options: ReadOptions, sensors: Sequence[str] | None = None
) -> LabelledRows:
    """Columns are matched by name: to `sensors`, or else to those of all the files together."""
    recordings = as_recordings(list(files), options)
    names = tuple(sensors or dict.fromkeys(name for each in recordings for name in each.sensors))
    place = {name: column for column, name in enumerate(names)}
    values, labels = [], []
    notes: list[str] = []
    for each in recordings:
        shared = [name in place for name in each.sensors]
        if not any(shared):
            raise InputError(f"{each.name} has none of the map's columns: {listed(names)}.")
        notes += each.notes
        if missing := [name for name in names if name not in each.sensors]:
            notes.append(
                f"{each.name} lacks {listed(missing)}, so its rows are matched on the other columns."
            )
        if extra := [name for name in each.sensors if name not in place]:
            notes.append(f"{each.name}: the map does not know {listed(extra)}.")
        values.append(np.full((len(each), len(names)), np.nan))
        values[-1][:, [place[name] for name in each.sensors if name in place]] = each.values[:, shared]
        labels.append(np.full(len(each), "", object) if each.labels is None else each.labels)
    show_notes(notes)
    return LabelledRows(names, np.concatenate(values), np.concatenate(labels))


def standardise(values: Floats, scaling: Floats) -> Floats:
    return np.asarray((values - scaling[0]) / scaling[1])


@dataclass(frozen=True)
class NamedMap:
    """Its attributes are named like those of a monitoring model, so that either can be plotted."""

    map: Map
    sensors: tuple[str, ...]
    scaling: Floats
    unit_hits: Ints
    unit_labels: NDArray[Any]  # from the rows' labels, or else the number of the unit's cluster

    @classmethod
    def of(cls, som: Map, table: LabelledRows, scaling: Floats) -> "NamedMap":
        rows, taught = standardise(table.values, scaling), table.labels != ""
        hits = som.hits(rows)
        if len(set(table.labels[taught])) > 1:
            labels = label_units(som, rows[taught], table.labels[taught]).astype(str)
        else:
            labels = cluster_units(som, hits=hits)
        return cls(som, table.sensors, scaling, hits, labels)

    @property
    def unit_values(self) -> Floats:
        """The weights in the columns' own units."""
        return np.asarray(self.map.weights * self.scaling[1] + self.scaling[0])

    def read(self, files: Sequence[Path], options: ReadOptions) -> Floats:
        """The files' rows, as the map takes them."""
        return standardise(read_table(files, options, self.sensors).values, self.scaling)

    def save(self, path: Path) -> None:
        names = np.array(self.sensors)
        save_map(
            self.map, path, sensors=names, scaling=self.scaling, hits=self.unit_hits, labels=self.unit_labels
        )

    @classmethod
    def load(cls, path: Path) -> "NamedMap":
        arrays = read_arrays(path)
        if not {"sensors", "scaling", "hits", "labels"} <= arrays.keys():
            raise ModelFileError(f"{path} was not written by `somwatch map train`.")
        som = Map.from_arrays(arrays)
        sensors, scaling, hits, labels = (arrays[name] for name in ("sensors", "scaling", "hits", "labels"))
        units, features = som.weights.shape
        if (sensors.shape, scaling.shape, hits.shape, labels.shape) != (
            (features,),
            (2, features),
            (units,),
            (units,),
        ):
            raise ModelFileError(f"{path} is damaged: its parts differ in size.")
        return cls(som, tuple(sensors.tolist()), scaling, hits, labels)
