"""Kohonen's self-organizing map and its relatives. Nothing here knows of plants."""

from somwatch.som.lattice import Lattice
from somwatch.som.map import Map
from somwatch.som.regions import cluster_units, label_units
from somwatch.som.search import NO_UNIT
from somwatch.som.training import train_map

__all__ = ["NO_UNIT", "Lattice", "Map", "cluster_units", "label_units", "train_map"]
