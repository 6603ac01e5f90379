"""Reading a table of tags: tag, asset and sensor."""

from os import PathLike
from pathlib import Path

from somwatch.errors import InputError
from somwatch.recordings.files import open_table
from somwatch.recordings.listing import read_listing
from somwatch.recordings.table import ROW
from somwatch.recordings.tags import MOST_LINES, TagMap, one_sensor

_NAMES = {
    "tag": ("tag", "tagname"),
    "asset": ("asset", "machine", "equipment"),
    "sensor": ("sensor", "signal"),
}


def read_tags(path: str | PathLike[str]) -> TagMap:
    """Read a table of tags from any kind of file that recordings come in."""
    with open_table(Path(path), None) as table:
        cells = read_listing(table, "tags", _NAMES, MOST_LINES, "Use a pattern instead.")
    tags: dict[str, dict[str, str]] = {}
    for line in cells.iter_rows(named=True):
        tag, asset, sensor = (line[name] for name in _NAMES)
        if empty := [name for name in _NAMES if not line[name]]:
            raise table.notes.error("it is empty.", line[ROW], empty[0])
        if (first := tags.setdefault(asset, {}).setdefault(sensor, tag)) != tag:
            raise table.notes.error(str(one_sensor([first, tag], asset, sensor)), line[ROW])
    try:
        return TagMap(table=tags)
    except InputError as error:
        raise table.notes.error(str(error)) from None
