"""pydantic's complaints, in words that are safe to show."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any


def describe(problems: Sequence[Mapping[str, Any]], name: Callable[[str], str] = str) -> str:
    """The first one. It leaves out the input, which may be a secret, huge, or not encodable.

    `name` turns the place of a field into what the user calls it.
    """
    first = problems[0]
    where = f"{name('.'.join(map(str, first['loc'])))}: " if first["loc"] else ""
    return f"{where}{first['msg'].removeprefix('Value error, ')}."
