"""What an asset or a stream may be called."""

from somwatch.errors import InputError
from somwatch.recordings.recording import DEFAULT_ASSET

MAX_NAME = 200  # characters


def check_name(what: str, name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"The {what} name must be 1 to {MAX_NAME} printable characters, not {name!r:.60}.")
    return name


def asset_name(value: object) -> str:
    """The asset that a reading's `asset` field names."""
    if value is None:
        return DEFAULT_ASSET
    return check_name("asset", str(value) if type(value) is int else value)
