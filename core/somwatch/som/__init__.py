"""Kohonen's self-organizing map and its relatives. Nothing here knows of plants.

`somwatch.som.plots` draws maps, and `somwatch.som.estimator` adapts them to scikit-learn.
"""

from somwatch.som.competitive import train_lvq
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map
from somwatch.som.options import MapOptions
from somwatch.som.quality import Quality, Trial, best_trial, measure_quality, sweep_shapes
from somwatch.som.regions import cluster_units, compare_rows, describe_clusters, label_units, rows_in_zone
from somwatch.som.search import NO_UNIT
from somwatch.som.storage import load_map, save_map
from somwatch.som.training import resume_map, train_map

__all__ = [
    "NO_UNIT",
    "Lattice",
    "Map",
    "MapOptions",
    "Quality",
    "Trial",
    "best_trial",
    "cluster_units",
    "compare_rows",
    "describe_clusters",
    "label_units",
    "load_map",
    "measure_quality",
    "resume_map",
    "rows_in_zone",
    "save_map",
    "sweep_shapes",
    "train_lvq",
    "train_map",
]
