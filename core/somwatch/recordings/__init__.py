"""Exports and event lists in, named and timed columns out."""

from typing import TYPE_CHECKING

from somwatch.lazy import on_first_use

if TYPE_CHECKING:
    from somwatch.recordings.event_file import read_events
    from somwatch.recordings.events import Event, apply_events, label_recordings
    from somwatch.recordings.options import EventOptions, ReadOptions
    from somwatch.recordings.reader import read_chunks
    from somwatch.recordings.recording import Recording
    from somwatch.recordings.sources import Source, as_recordings, read
    from somwatch.recordings.surveying import survey
    from somwatch.recordings.tag_file import read_tags
    from somwatch.recordings.tags import TagMap

__all__ = [
    "Event",
    "EventOptions",
    "ReadOptions",
    "Recording",
    "Source",
    "TagMap",
    "apply_events",
    "as_recordings",
    "label_recordings",
    "read",
    "read_chunks",
    "read_events",
    "read_tags",
    "survey",
]

# Imported on first use: the service needs Recording without polars, and `--help` ReadOptions without numpy.
_HOMES = {
    "Event": "events",
    "EventOptions": "options",
    "ReadOptions": "options",
    "Recording": "recording",
    "Source": "sources",
    "TagMap": "tags",
    "apply_events": "events",
    "as_recordings": "sources",
    "label_recordings": "events",
    "read": "sources",
    "read_chunks": "reader",
    "read_events": "event_file",
    "read_tags": "tag_file",
    "survey": "surveying",
}
__getattr__ = on_first_use(__name__, _HOMES)
