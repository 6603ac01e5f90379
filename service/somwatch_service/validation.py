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


_PLACES = {"body": "field", "query": "parameter", "path": "parameter", "header": "header"}
_BRANCH = re.compile(r"int|float|str|bool|constrained-.*|.*\[.*")  # how pydantic names one type of a union
_TIME = "must be a time in ISO 8601, such as 2025-03-01T08:00:00Z"
_COMPLAINTS = {
    "missing": "is missing",
    "extra_forbidden": "is not known",
    "string_type": "must be text",
    "string_unicode": "must be text in UTF-8",
    "string_pattern_mismatch": "has characters that are not allowed",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false"),
    **dict.fromkeys(("list_type", "tuple_type"), "must be a list"),
    **dict.fromkeys(
        ("dict_type", "model_type", "model_attributes_type"), "must be an object of named values"
    ),
    **dict.fromkeys(("datetime_type", "datetime_parsing", "datetime_from_date_parsing"), _TIME),
}
_REWORDED = (
    (r"^\w+ should have at least 1 \w+.*", "must not be empty"),
    (r"^\w+ should ", "must "),
    (r" after validation", ""),
    (r"greater than or equal to", "at least"),
    (r"less than or equal to", "at most"),
)


def describe(problems: Sequence[Mapping[str, Any]], subject: str | None = None) -> str:
    """The first complaint as a sentence, without the input: it may be secret or huge."""
    first = problems[0]
    if first["type"] == "json_invalid":
        return f"The request's body is not valid JSON, from character {first['loc'][-1]} on."
    subject = subject or _subject(first["loc"])
    complaint = _COMPLAINTS.get(first["type"], first["msg"].removeprefix("Value error, ").rstrip("."))
    for pattern, plain in _REWORDED if first["type"] != "value_error" else ():
        complaint = re.sub(pattern, plain, complaint)
    if re.match("(must|is|has) ", complaint):
        return f"{subject or 'It'} {complaint}."
    return f"{subject}: {complaint}." if subject else f"{complaint}."  # a sentence of our own


def _subject(path: Sequence[str | int]) -> str:
    """Such as `Item 2 of the field 'ids'`. A name is quoted as it has to be typed."""
    place, *inside = path if path and path[0] in _PLACES else ("", *path)
    names = [
        f"item {part + 1}"
        if isinstance(part, int)
        else f"the {_PLACES.get(str(place), 'field')} {part[:60]!r}"
        for part in inside
        if not _BRANCH.fullmatch(str(part))
    ]
    text = " of ".join(reversed(names)) or ("the request's body" if place else "")
    return text[:1].upper() + text[1:]
