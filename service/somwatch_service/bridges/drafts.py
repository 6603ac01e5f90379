"""A first sources file, from what a server or a broker has and the names that a model knows."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from somwatch.errors import InputError
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.recording import DEFAULT_ASSET
from somwatch.recordings.tags import TagMap
from somwatch_service.bridges.mqtt.payloads import parse_payload
from somwatch_service.bridges.mqtt.topics import ASSET, TAG
from somwatch_service.bridges.spelling import nearest

Place = tuple[str, ...]


class Match(NamedTuple):
    """A node that has a sensor's name. `place` leads to its machine."""

    place: Place
    sensor: str
    node: str


class Drafter:
    """`login` holds the settings that each source begins with. `notes` says what is left to do by hand."""

    def __init__(
        self, sensors: Sequence[str], tags: TagMap, login: Mapping[str, str], asset: str | None
    ) -> None:
        self._sensors, self._tags, self._login, self._asset = sensors, tags, login, asset
        self._spellings = {plain_name(sensor): sensor for sensor in sensors}
        self.notes: list[str] = []

    def opcua(self, nodes: Sequence[tuple[Place, str]]) -> str:
        """A source for each machine, from the paths and ids of a server's variables."""
        machines = dict(_machines([match for path, node in nodes for match in self._matches(path, node)]))
        most = max(map(len, machines.values()), default=0)
        # A folder with one or two of the names is more likely something else that has a temperature.
        machines = {place: found for place, found in machines.items() if 2 * len(found) >= most}
        last = Counter(place[-1:] for place in machines)
        named = {"/".join(p[-1:] if last[p[-1:]] == 1 else p) or DEFAULT_ASSET: p for p in machines}
        if self._asset:
            chosen = [place for name, place in named.items() if plain_name(name) == plain_name(self._asset)]
            if len(named) > 1 and not chosen:
                raise InputError(
                    f"Several machines fit the model: {listed(named)}. Name one, or use --under."
                )
            named = {self._asset: (chosen or list(machines))[0]}
        return "\n".join(self._opcua(asset, place, machines[place], nodes) for asset, place in named.items())

    def mqtt(self, topics: Mapping[str, bytes]) -> str:
        """A source for each shape of topic whose last level, or whose JSON, names sensors."""
        shapes: dict[tuple[int, bool], list[list[str]]] = defaultdict(list)
        found, own_assets = set[str](), set[tuple[int, bool]]()
        for topic, payload in topics.items():
            levels, reading = topic.split("/"), {}
            with suppress(InputError, IndexError):
                reading = parse_payload(payload)[0]
            in_topic = self._targets(levels[-1])
            if targets := in_topic or [target for name in reading for target in self._targets(name)]:
                shapes[shape := (len(levels), bool(in_topic))].append(levels)
                found.update(sensor for _, sensor in targets)
                if "asset" in reading or any(asset for asset, _ in targets):
                    own_assets.add(shape)
        if not shapes:
            raise InputError(
                f"No topic or payload that was heard names a sensor, such as {quoted(self._sensors[0])}."
            )
        if absent := [sensor for sensor in self._sensors if sensor not in found]:
            self.notes.append(f"Nothing was heard of {listed(absent)}.")
        return "\n".join(self._mqtt(rows, shape[1], shape in own_assets) for shape, rows in shapes.items())

    def _targets(self, name: str) -> list[tuple[str | None, str]]:
        """The assets and sensors that a name stands for."""
        targets = [(None, name)] if plain_name(name) in self._spellings else self._tags.targets(name)
        return [(asset, own) for asset, sensor in targets if (own := self._spellings.get(plain_name(sensor)))]

    def _matches(self, path: Place, node: str) -> list[Match]:
        # The model's name for it may span folders, and one name on the server may hold several levels.
        levels = [part for name in path for part in re.split("[./]", name)]
        spellings = [(path[:-1], path[-1]), ((), node.partition(";s=")[2])]
        spellings += [
            (tuple(levels[:at]), mark.join(levels[at:])) for at in range(len(levels))[::-1] for mark in "./"
        ]
        for place, name in spellings:
            if targets := self._targets(name):
                return [Match((asset,) if asset else place, sensor, node) for asset, sensor in targets]
        return []

    def _opcua(
        self, asset: str, place: Place, found: Mapping[str, str], nodes: Sequence[tuple[Place, str]]
    ) -> str:
        lines = ["[[opcua]]", *_settings({**self._login, "asset": asset}), "", "[opcua.nodes]"]
        used = set(found.values())
        spare = {path[-1]: node for path, node in nodes if path[: len(place)] == place and node not in used}
        for sensor in self._sensors:
            if sensor in found:
                lines += _settings({sensor: found[sensor]})
            else:
                (line,) = _settings({sensor: spare.get(nearest(sensor, spare) or "", "")})
                lines.append(f"# {line}")
        if absent := [sensor for sensor in self._sensors if sensor not in found]:
            self.notes.append(f"{quoted(asset)} has no node for {listed(absent)}. See the lines with #.")
        return "\n".join([*lines, ""])

    def _mqtt(self, topics: Sequence[list[str]], by_tag: bool, has_assets: bool) -> str:
        columns = [set(column) for column in zip(*topics, strict=True)][: -1 if by_tag else None]
        open_level = "+" if has_assets else ASSET
        levels = [open_level if len(column) > 1 else next(iter(column)) for column in columns]
        settings = {**self._login, "topic": "/".join(levels + [TAG] * by_tag)}
        if ASSET in levels and self._asset:
            self.notes.append("Several machines publish, so the topic names the asset. For one, use --under.")
        elif ASSET not in levels and (self._asset or not has_assets):
            settings["asset"] = self._asset or next(filter(None, reversed(levels)), DEFAULT_ASSET)
            if not self._asset:
                topic, asset = quoted(settings["topic"]), quoted(settings["asset"])
                self.notes.append(
                    f"One machine was heard on {topic}. Its name is a guess: {asset}. Check `asset`."
                )
        return "\n".join(["[[mqtt]]", *_settings(settings), ""])


def _machines(matches: Sequence[Match], depth: int = 0) -> Iterator[tuple[Place, dict[str, str]]]:
    """Go down the folders until no sensor is there twice."""
    branches: dict[Place, list[Match]] = defaultdict(list)
    for match in matches:
        branches[match.place[: depth + 1]].append(match)
    nodes = {match.sensor: match.node for match in reversed(matches)}
    deeper = any(len(match.place) > depth for match in matches)
    if deeper and (len(branches) == 1 or len(nodes) < len(matches)):
        for branch in branches.values():
            yield from _machines(branch, depth + 1)
    else:
        yield matches[0].place[:depth] if matches else (), nodes


def _settings(settings: Mapping[str, str]) -> Iterable[str]:
    for key, value in settings.items():
        yield f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _string(key)} = {_string(value)}"


def _string(text: str) -> str:
    """JSON's escapes are TOML's too, which has one more character to escape."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
