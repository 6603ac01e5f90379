"""What an asset or a stream may be called, and how assets are chosen by name."""

from fnmatch import fnmatchcase

from somwatch.errors import InputError
from somwatch.recordings.recording import DEFAULT_ASSET

MAX_NAME = 200  # characters


def check_name(what: str, name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"The {what} name must be 1 to {MAX_NAME} printable characters, not {name!r:.60}.")
    return name


def chooses(pattern: str, asset: str) -> bool:
    """Whether this is the asset's name, or a pattern that matches it. Without `*` or `?`, it is a name."""
    return pattern == asset or (("*" in pattern or "?" in pattern) and fnmatchcase(asset, pattern))


def asset_name(value: object) -> str:
    """The asset that a reading's `asset` field names."""
    if value is None:
        return DEFAULT_ASSET
    return check_name("asset", str(value) if type(value) is int else value)
