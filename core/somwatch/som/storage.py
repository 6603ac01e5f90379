"""A map on disk: an .npz archive of plain arrays, with no pickle."""

import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somwatch.errors import ModelFileError
from somwatch.files import write_atomically
from somwatch.som.map import Map

MAX_BYTES = 2**29  # unpacked; above the largest map that can be trained


def save_map(som: Map, path: str | os.PathLike[str], **extra: NDArray[Any]) -> None:
    """Write a map under exactly this name, with any other arrays that belong with it."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **som.to_arrays(), **extra)
    write_atomically(Path(path), buffer.getvalue())


def read_arrays(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    """Every array that `save_map` wrote, by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES:,} bytes")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, ValueError) as error:
        raise ModelFileError(f"{path} is not a map file, or is damaged: {error}.") from None


def load_map(path: str | os.PathLike[str]) -> Map:
    """Read a map. Raises ModelFileError for a file that is damaged or from a newer version."""
    return Map.from_arrays(read_arrays(path))
