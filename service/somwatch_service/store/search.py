"""Finding alarms and events by part of a name."""

from functools import lru_cache

from somwatch.recordings.names import plain_name

_plain = lru_cache(maxsize=1 << 16)(plain_name)  # the same few names come again and again


class NameSearch:
    """Parts of names, separated by commas. Letter case and spacing do not count, and `_` is a space."""

    def __init__(self, text: str | None) -> None:
        self._parts = [part for part in map(plain_name, (text or "").split(",")) if part]

    def __bool__(self) -> bool:
        return bool(self._parts)

    def finds(self, *names: str) -> bool:
        """Whether each part is in one of these."""
        text = "\n".join(map(_plain, names))
        return all(part in text for part in self._parts)
