"""What the pydantic models share: a few types, and complaints in words that are safe to show."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, SecretStr


def _strong(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,}", secret.get_secret_value()):
        raise ValueError("It must have at least 16 characters, in ASCII and without spaces")
    return secret


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Secret = Annotated[SecretStr, AfterValidator(_strong)]
CommaSeparated = BeforeValidator(_split)


def describe(problems: Sequence[Mapping[str, Any]], where: str | None = None) -> str:
    """The first complaint, after `where` or else its path, without the input: it may be secret or huge."""
    first = problems[0]
    place = where or ".".join(map(str, first["loc"]))
    return f"{place}{': ' if place else ''}{first['msg'].removeprefix('Value error, ')}."
