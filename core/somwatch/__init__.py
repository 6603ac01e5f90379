"""Plant monitoring on a Kohonen self-organizing map."""

from typing import TYPE_CHECKING

from somwatch.errors import InputError, ModelFileError
from somwatch.lazy import on_first_use

if TYPE_CHECKING:
    from somwatch.detection.model import Model, load
    from somwatch.detection.settings import Settings
    from somwatch.detection.teaching import teach, with_baseline
    from somwatch.detection.training import train
    from somwatch.som import train_map

__all__ = [
    "InputError",
    "Model",
    "ModelFileError",
    "Settings",
    "load",
    "teach",
    "train",
    "train_map",
    "with_baseline",
]

_HOMES = {
    "Model": "detection.model",
    "load": "detection.model",
    "Settings": "detection.settings",
    "teach": "detection.teaching",
    "with_baseline": "detection.teaching",
    "train": "detection.training",
    "train_map": "som",
}
__getattr__ = on_first_use(__name__, _HOMES)
