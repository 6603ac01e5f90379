"""When two names are the same one."""

import unicodedata
from collections.abc import Collection, Sequence


def plain_name(name: str) -> str:
    """A name without its letter case, spacing and Unicode form, with `_` as a space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def as_known(name: str, known: Collection[str]) -> str:
    """A name as `known` spells it, or else as it is."""
    return (
        name if name in known else next((old for old in known if plain_name(old) == plain_name(name)), name)
    )


def find_columns(have: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Each wanted name's place, or -1. Without an exact match, letter case and spacing may differ."""
    exact = {name: place for place, name in enumerate(have)}
    taken = set(wanted)
    loose = {plain_name(name): place for name, place in exact.items() if name not in taken}
    return [exact[name] if name in exact else loose.pop(plain_name(name), -1) for name in wanted]


def match_names(have: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """For each wanted name that is there, its spelling."""
    places = find_columns(have, wanted)
    return {name: have[place] for name, place in zip(wanted, places, strict=True) if place >= 0}


def in_words(name: str) -> str:
    """A name as it reads in a sentence."""
    return name.replace("_", " ")
