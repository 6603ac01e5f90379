"""Whatever a caller has, as recordings."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import Recording

Source = Any


def as_recordings(
    source: Source, options: ReadOptions | None = None, *, sensors: Sequence[str] | None = None
) -> list[Recording]:
    if isinstance(source, Recording):
        return [source]
    if isinstance(source, str | PathLike):
        from somwatch.recordings.reader import read

        return [read(source, options)]
    if isinstance(source, np.ndarray):
        return [Recording(tuple(sensors or (f"s{k}" for k in range(source.shape[1]))), source.astype(float))]
    return [recording for item in source for recording in as_recordings(item, options, sensors=sensors)]
