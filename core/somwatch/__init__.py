"""Plant monitoring on a Kohonen self-organizing map."""

from importlib import import_module
from typing import TYPE_CHECKING

from somwatch.errors import InputError, ModelFileError

if TYPE_CHECKING:
    from somwatch.detection.model import Model, load
    from somwatch.detection.settings import Settings
    from somwatch.detection.teaching import teach
    from somwatch.detection.training import train
    from somwatch.som import train_map

__all__ = ["InputError", "Model", "ModelFileError", "Settings", "load", "teach", "train", "train_map"]

# Imported on first use: numba and polars take a second to load, which `somwatch --help` must not pay.
_HOMES = {
    "Model": "detection.model",
    "load": "detection.model",
    "Settings": "detection.settings",
    "teach": "detection.teaching",
    "train": "detection.training",
    "train_map": "som",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'somwatch' has no attribute {name!r}")
    return getattr(import_module(f"somwatch.{_HOMES[name]}"), name)
