"""Exports and event lists in, named and timed columns out."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from somwatch.recordings.options import ReadOptions
    from somwatch.recordings.reader import read, read_chunks
    from somwatch.recordings.recording import Recording
    from somwatch.recordings.sources import Source, as_recordings

__all__ = ["ReadOptions", "Recording", "Source", "as_recordings", "read", "read_chunks"]

# Imported on first use: the service needs Recording without polars, and `--help` ReadOptions without numpy.
_HOMES = {
    "ReadOptions": "options",
    "Recording": "recording",
    "Source": "sources",
    "as_recordings": "sources",
    "read": "reader",
    "read_chunks": "reader",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
