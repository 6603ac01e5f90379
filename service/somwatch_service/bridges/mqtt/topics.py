"""A topic in which `{asset}` and `{tag}` stand for levels."""

from somwatch.errors import InputError
from somwatch.recordings.notes import quoted

ASSET, TAG = "{asset}", "{tag}"
LONGEST_TOPIC = 1000  # characters


class TopicPattern:
    """A placeholder that comes again takes in several levels, which are joined by `/`."""

    def __init__(self, text: str) -> None:
        self.text, self._levels = text, text.split("/")
        plain = "".join(level for level in self._levels if level not in (ASSET, TAG, "+", "#"))
        for wrong, remedy in (
            (not 0 < len(text) <= LONGEST_TOPIC, f"must have 1 to {LONGEST_TOPIC} printable characters"),
            (
                not text.isprintable() or text != text.strip(),
                "has a control character, or a space at one end",
            ),
            (
                "{" in plain or "}" in plain,
                "may hold only {asset} and {tag} in braces, each as a whole level",
            ),
            ("+" in plain or "#" in plain, "may hold + and # only as whole levels"),
            ("#" in self._levels[:-1], "may hold # only as its last level"),
            (text.startswith("$share/"), "is a shared subscription, which would put readings out of order"),
            (text.startswith("spBv1.0/"), "is Sparkplug B's, which needs a gateway that decodes it"),
        ):
            if wrong:
                raise InputError(f"The topic {quoted(text)} {remedy}.")
        self.has_asset = ASSET in self._levels
        self.filter = "/".join("+" if level in (ASSET, TAG) else level for level in self._levels)

    def match(self, topic: str) -> tuple[str | None, str | None] | None:
        """A topic's asset and tag, or None if it is not one of this pattern's."""
        levels, wanted = topic.split("/"), self._levels
        if wanted[-1] == "#":
            levels, wanted = levels[: len(wanted) - 1], wanted[:-1]
        if len(levels) != len(wanted):
            return None
        found: dict[str, list[str]] = {ASSET: [], TAG: [], "+": []}
        for level, own in zip(wanted, levels, strict=True):
            if level in found:
                found[level].append(own)
            elif level != own:
                return None
        asset, tag = ("/".join(found[name]) if found[name] else None for name in (ASSET, TAG))
        return asset, tag
