"""Whose sensor a tag such as `GT3.TAT` is. Files, the stream and REST all ask `place_tags`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from somwatch.errors import InputError
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import listed, quoted

LONGEST_PATTERN = 200  # characters
LONGEST_TAG = 500  # characters; a longer name matches no pattern
MOST_LINES = 50_000  # of a table

_PLACEHOLDER = re.compile(r"(\{asset\}|\{sensor\})")

# An asset's sensors by its model, or None where there is no model yet. None is an asset that has no name.
SensorsOf = Callable[[str | None], tuple[str, ...] | None]


class Target(NamedTuple):
    asset: str | None  # None where the pattern has no {asset}
    sensor: str


@dataclass(frozen=True)
class TagMap:
    """How tags are named. The table comes before the pattern.

    Attributes:
        pattern: Such as `{asset}.{sensor}`. A placeholder ends where the text after it first occurs, and
            one that comes again takes in what lies between: `{asset}_{asset}_{sensor}` suits `pump_1_flow`.
        table: By asset and sensor, the tag. Several assets may share one, such as the weather.
    """

    pattern: str | None = None
    table: dict[str, dict[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.pattern is not None:
            _check_pattern(self.pattern)
        if sum(map(len, self.table.values())) > MOST_LINES:
            raise InputError(f"A table of tags may have {MOST_LINES:,} lines. Use a pattern.")
        sensors: dict[str, str] = {}
        used: dict[tuple[str, str], str] = {}
        for asset, sensor, tag in self.lines():
            if not all(name.strip() for name in (asset, sensor, tag)):
                raise InputError(f"A tag, asset and sensor each need a name: {listed([tag, asset, sensor])}.")
            if self._owners[asset, plain_name(sensor)] != tag:
                raise one_sensor([tag, self._owners[asset, plain_name(sensor)]], asset, sensor)
            if used.setdefault((asset, plain_name(tag)), sensor) != sensor:
                raise InputError(f"The tag {quoted(tag)} maps to two sensors of {quoted(asset)}.")
            sensors[plain_name(sensor)] = sensor
        if both := [sensors[name] for name in self._targets if name in sensors]:
            raise InputError(
                f"{quoted(both[0])} is both a tag and a sensor in the table. Give the sensor another name."
            )

    def __bool__(self) -> bool:
        return bool(self.pattern or self.table)

    def lines(self) -> Iterator[tuple[str, str, str]]:
        """Each asset, sensor and tag of the table."""
        return ((asset, sensor, tag) for asset, own in self.table.items() for sensor, tag in own.items())

    def plus(self, later: "TagMap") -> "TagMap":
        """The later one's pattern, and its lines for each asset that it names, replace this one's."""
        if not (self and later) or later is self:
            return self or later
        return TagMap(later.pattern or self.pattern, self.table | later.table)

    def targets(self, tag: str) -> Sequence[Target]:
        """What a tag stands for, if anything. Letter case and spacing do not matter."""
        if in_table := self._targets.get(plain_name(tag)):
            return in_table
        if not (self.pattern and len(tag) <= LONGEST_TAG and (found := self._regex.fullmatch(tag))):
            return ()
        asset, sensor = (_spanned(found, name) for name in ("asset", "sensor"))
        return (Target(asset, sensor),) if sensor and asset != "" else ()

    def owner(self, asset: str | None, sensor: str) -> str | None:
        """The tag that the table gives a sensor."""
        return self._owners.get((asset, plain_name(sensor)))

    @cached_property
    def _targets(self) -> dict[str, list[Target]]:
        targets: dict[str, list[Target]] = {}
        for asset, sensor, tag in self.lines():
            targets.setdefault(plain_name(tag), []).append(Target(asset, sensor))
        return targets

    @cached_property
    def _owners(self) -> dict[tuple[str | None, str], str]:
        return {(asset, plain_name(sensor)): tag for asset, sensor, tag in self.lines()}

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        start, *parts = _PLACEHOLDER.split(self.pattern or "")
        steps = [
            f"(?P<{name[1:-1]}{number}>.+?){re.escape(text)}"
            for number, (name, text) in enumerate(zip(parts[::2], parts[1::2], strict=True))
        ]
        # Atomic groups are never tried again, so no pattern and tag can make the match take long.
        return re.compile(re.escape(start) + "".join(f"(?>{step})" for step in steps[:-1]) + steps[-1], re.I)


def _spanned(found: re.Match[str], placeholder: str) -> str | None:
    groups = [name for name in found.re.groupindex if name.startswith(placeholder)]
    return found.string[found.start(groups[0]) : found.end(groups[-1])].strip() if groups else None


def _check_pattern(pattern: str) -> None:
    parts = _PLACEHOLDER.split(pattern[:LONGEST_PATTERN])
    texts, order = parts[::2], "".join(name[1] for name in parts[1::2])
    for wrong, remedy in (
        (len(pattern) > LONGEST_PATTERN, f"may have at most {LONGEST_PATTERN} characters"),
        (re.search("[{}*]", "".join(texts)), "may hold only text, {asset} and {sensor}"),
        ("s" not in order, "needs {sensor}, as in {asset}.{sensor}"),
        (not all(texts[1:-1]), "needs text between its placeholders, as in {asset}.{sensor}"),
        (not re.fullmatch("a*s*|s*a*", order), "must keep the parts of each name together"),
    ):
        if wrong:
            raise InputError(f"The tag pattern {quoted(pattern)} {remedy}.")


def one_sensor(tags: Sequence[str], asset: str | None, sensor: str) -> InputError:
    whose = "" if asset is None else f" of {quoted(asset)}"
    return InputError(f"Two tags map to {quoted(sensor)}{whose}: {listed(tags)}.")


class Placement(NamedTuple):
    """Where the names of one reading, or one file, belong.

    Attributes:
        assets: By asset and sensor, the name that holds it. None is the asset of a reading that names none.
        unknown: Names that stand for no sensor, or for one that the table gives to another tag.
        remarks: By name, why it was left out: those, and any that only this reading makes unusable.
    """

    assets: dict[str | None, dict[str, str]]
    unknown: tuple[str, ...]
    remarks: dict[str, str]

    def sentences(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.remarks.items():
            by_reason.setdefault(reason, []).append(name)
        return [f"left out {reason}: {listed(names, 20)}." for reason, names in by_reason.items()]


def place_tags(
    maps: Sequence[TagMap], names: Sequence[str], own: str | None, sensors_of: SensorsOf
) -> Placement | None:
    """Sort the names of readings by asset. None if none of them is a tag, so that they stay as they are.

    A name that the model knows is always a sensor, and like any other that is no tag, it belongs to `own`,
    the asset that the readings name. The first map that leads to a sensor of its asset's model decides.
    """
    found = {name: _targets(maps, name, own, sensors_of) for name in names}
    if not any(found.values()):
        return None
    mapped = [targets for targets, _ in filter(None, found.values())]
    present = {own} | {targets[0].asset for targets in mapped if len(targets) == 1}
    ownerless = own is None and any(targets[0].asset for targets in mapped)
    assets: dict[str | None, dict[str, str]] = {}
    unknown, remarks, spellings = [], {}, dict[str, str]()
    for name, tagged in found.items():
        if tagged is None:
            sensor = _as_sensor(name, sensors_of(own))
            if sensor is None:
                unknown.append(name)
            if sensor is None or ownerless:
                remarks[name] = _NO_SENSOR if sensor is None else _NO_ASSET
                continue
            tagged = [Target(own, sensor)], TagMap()
        targets, tag_map = tagged
        # A shared tag must not make a reading for a machine of which nothing else is here.
        for asset, sensor in [target for target in targets if target.asset in present] or targets:
            sensor = spellings.setdefault(plain_name(sensor), sensor) if sensors_of(asset) is None else sensor
            owner = tag_map.owner(asset, sensor) or name
            if plain_name(owner) != plain_name(name):
                unknown.append(name)
            else:
                owner = assets.setdefault(asset, {}).setdefault(sensor, name)
            if owner != name:
                remarks[name] = f"for mapping to the same sensor as {quoted(owner)}"
    return Placement(assets, tuple(unknown), remarks)


_NO_SENSOR = "for mapping to none of the model's sensors"
_NO_ASSET = "for belonging to no asset, since neither pattern nor table maps them"


def _targets(
    maps: Sequence[TagMap], name: str, own: str | None, sensors_of: SensorsOf
) -> tuple[list[Target], TagMap] | None:
    if (known := sensors_of(own)) and _as_sensor(name, known):
        return None
    for tag_map in maps:
        spelled = (
            (asset or own, _as_sensor(sensor, sensors_of(asset or own)))
            for asset, sensor in tag_map.targets(name)
        )
        if targets := [Target(asset, sensor) for asset, sensor in spelled if sensor]:
            return targets, tag_map
    return None


def _as_sensor(name: str, sensors: tuple[str, ...] | None) -> str | None:
    """As the model spells it. Before there is a model, any name will do."""
    if sensors is None:
        return name
    spellings = _spellings(sensors)
    return spellings.get(name) or spellings.get(plain_name(name))


@lru_cache(maxsize=64)
def _spellings(sensors: tuple[str, ...]) -> Mapping[str, str]:
    return {plain_name(name): name for name in sensors} | {name: name for name in sensors}
