"""Whether the names that a source sends are sensors of the models in service."""

from collections.abc import Collection, Mapping

from somwatch.recordings.notes import listed, quoted
from somwatch_service.bridges.monitor import SourceMonitor
from somwatch_service.bridges.sources_file import OpcuaSource, Source
from somwatch_service.bridges.spelling import nearest, suggestion
from somwatch_service.ingest.readings import field_roles
from somwatch_service.store import Store
from somwatch_service.store.catalog import Routing
from somwatch_service.store.served_tags import ServedTags


class NameCheck:
    def __init__(self, store: Store) -> None:
        self._store, self._tags = store, ServedTags(store)
        self._checked: dict[str, tuple[Routing, Mapping[str, Collection[str]]]] = {}

    def run(self, source: Source, monitor: SourceMonitor) -> None:
        """Check again if the models or the names have changed."""
        routing, seen = self._store.models.catalog().routing(), monitor.seen()
        if routing is None or self._checked.get(source.title) == (routing, seen):
            return
        mistakes, notes, unused = list[str](), list[str](), set[str]()
        if table := source.nodes if isinstance(source, OpcuaSource) else source.tags:
            # Where the topic names the assets, any model may be the one that is meant.
            models = [routing.resolve(source.asset)] if source.asset else routing.serving.values()
            sensors = tuple(dict.fromkeys(sensor for model in models for sensor in model.sensors))
            unknown, absent = self._compare(source.asset or "", table, sensors)
            mistakes = [
                f"The model has no sensor {quoted(name)}.{suggestion(name, absent)}" for name in unknown
            ]
            heard = set[str]().union(*seen.values())
            if seen and (silent := [tag for name, tag in table.items() if name not in heard]):
                # After a restart, that is only natural for a tag that is sent on change.
                (mistakes if monitor.is_new else notes).append(f"Nothing has come for {listed(silent)} yet.")
        else:
            for asset, names in seen.items():
                unknown, absent = self._compare(asset, names, routing.sensors_of(asset))
                unused.update(unknown)
                # Messages hold all sorts of things. Only one that looks like a missing sensor is a mistake.
                mistakes += [
                    f"{quoted(name)} arrives, but the model's sensor is {quoted(meant)}."
                    for name in unknown
                    if (meant := nearest(name, absent))
                ]
        if unused:
            notes.append(f"Not sensors of the model: {listed(sorted(unused))}.")
        monitor.mistakes("sensors", list(dict.fromkeys(mistakes)))
        monitor.notes("sensors", notes)
        self._checked[source.title] = routing, seen

    def _compare(
        self, asset: str, names: Collection[str], sensors: tuple[str, ...]
    ) -> tuple[Collection[str], list[str]]:
        """The names that lead to no sensor, and the sensors that have no name."""
        roles = field_roles(tuple(sorted(names)), sensors)
        unknown, found = roles.others, set(roles.sensors)
        # Only now, since finding the mappings means opening the models.
        if (
            unknown
            and (router := self._tags.router())
            and (split := router.parts(asset, dict.fromkeys(names)))
        ):
            unknown = split[1].unknown
            found.update(*split[1].assets.values())
        return unknown, [sensor for sensor in sensors if sensor not in found]
