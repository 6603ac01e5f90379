"""Which models there are, which version of each is active, and which assets use it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from somwatch.errors import InputError
from somwatch_service.names import check_name, chooses
from somwatch_service.store.errors import Conflict, NotFound

VERSIONS_KEPT = 20  # of each model, besides the active one and the one before it; and as many candidates
MAX_LESSONS = 50  # waiting for one activation
MAX_MODELS = 1000
MAX_ASSIGNMENTS = 20_000


@dataclass(frozen=True)
class ModelVersion:
    name: str
    version: int
    digest: str
    added_at: datetime
    by: str
    note: str
    size: int  # bytes
    sensors: tuple[str, ...]
    faults: tuple[str, ...]
    units: dict[str, str]
    maps_tags: bool = False
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by sensor, its words for 0, 1, ...

    @property
    def label(self) -> str:
        return f"{self.name}:{self.version}"


@dataclass(frozen=True)
class ModelChange:
    at: datetime
    by: str
    what: str


@dataclass(frozen=True)
class TaughtAlarm:
    """A lesson that is waiting for an activation.

    Attributes:
        alarm: The id of the alarm that it is from; or, with `since` and `until`, one that names that period.
        suits_baseline: It was taught as normal, and is a steady shift that the asset's baseline would cure.
        version: The candidate that holds it and the lessons before it, and no other.
    """

    alarm: str
    asset: str
    label: str
    advice: str
    by: str
    suits_baseline: bool = False
    version: int | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Routing:
    """The part of the catalog that decides verdicts."""

    default: str
    assignments: dict[str, str]
    serving: dict[str, ModelVersion]  # by name

    def resolve(self, asset: str) -> ModelVersion:
        return self.serving[_assigned(self.assignments, asset) or self.default]

    def sensors_of(self, asset: str) -> tuple[str, ...]:
        return self.resolve(asset).sensors

    def by_precedence(self) -> list[ModelVersion]:
        """The order in which the models' mappings of tags are tried: the default's, then by name."""
        return sorted(self.serving.values(), key=lambda version: (version.name != self.default, version.name))


@dataclass
class Catalog:
    """Those that the store hands out are shared, and only for reading.

    Attributes:
        default: The model of every asset that has no assignment.
        assignments: Model names, by asset name or by pattern.
        earlier: The versions of each model that were active before, latest last.
        newest: The highest version that each name has had, so that none is used twice.
        candidates: The versions of each model that were taught in the service, and have never been active.
        lessons: What has been taught to each model's active version, in order. The last has a `version`.
        rolled_back: The models whose active version is so by a rollback.
    """

    versions: tuple[ModelVersion, ...] = ()
    active: dict[str, int] = field(default_factory=dict)
    default: str | None = None
    assignments: dict[str, str] = field(default_factory=dict)
    earlier: dict[str, list[int]] = field(default_factory=dict)
    newest: dict[str, int] = field(default_factory=dict)
    changes: tuple[ModelChange, ...] = ()
    candidates: dict[str, list[int]] = field(default_factory=dict)
    lessons: dict[str, tuple[TaughtAlarm, ...]] = field(default_factory=dict)
    rolled_back: list[str] = field(default_factory=list)

    def find(self, name: str | None = None, version: int | None = None) -> ModelVersion:
        """A version; by default, the active one of the default model."""
        name = self.default if name is None else name
        if name is None:
            raise NotFound("There is no model yet. Upload one, or name one when starting the service.")
        if name not in self.active:
            raise NotFound(f"There is no model {name!r:.80}.")
        version = self.active[name] if version is None else version
        for found in self.versions:
            if found.version == version and found.name == name:
                return found
        raise NotFound(f"The model {name} has no version {version}.")

    def resolve(self, asset: str | None) -> ModelVersion | None:
        """The version that serves an asset."""
        return self.find(_assigned(self.assignments, asset) if asset else None) if self.default else None

    def labels_ever(self) -> list[str]:
        """Of every version that there has been, removed or not."""
        return [f"{name}:{number + 1}" for name, newest in self.newest.items() for number in range(newest)]

    def previous(self, name: str) -> int | None:
        """The version that a rollback would activate."""
        return next(reversed(self.earlier.get(name, [])), None)

    def routing(self) -> Routing | None:
        if self.default is None:
            return None
        names = sorted({self.default, *self.assignments.values()})
        return Routing(self.default, self.assignments, {name: self.find(name) for name in names})

    def add(self, version: ModelVersion, taught: bool = False) -> None:
        name = version.name
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", name):
            raise InputError(f"A model's name is 1 to 64 letters, digits, '.', '_' or '-', not {name!r:.80}.")
        if name not in self.active and len(self.active) >= MAX_MODELS:
            raise InputError(f"There are already {MAX_MODELS} models, which is the limit.")
        self.versions += (version,)
        self.newest[name] = version.version
        self.active.setdefault(name, version.version)
        self.default = self.default or name
        if taught:
            self.candidates.setdefault(name, []).append(version.version)
        self._prune(name, taught)

    def set_lessons(self, name: str, lessons: Sequence[TaughtAlarm]) -> None:
        self.lessons.pop(name, None)
        if lessons:
            self.lessons[name] = tuple(lessons)

    def activate(self, name: str, version: int) -> None:
        if self.find(name, version).version != self.active[name]:
            self.earlier[name] = [*self.earlier.get(name, []), self.active[name]][-VERSIONS_KEPT:]
            self._switch(name, version, back=False)

    def roll_back(self, name: str, version: int | None) -> None:
        """Go back to `version`. Asked again, it does nothing, so that a repeated request is harmless."""
        active, previous = self.find(name).version, self.previous(name)
        if version == active:
            return
        if previous is None:
            raise InputError(f"The model {name} has no earlier active version to roll back to.")
        if version is None and name in self.rolled_back:
            raise Conflict(
                f"{name} has already been rolled back, to version {active}. "
                f"To go further back, name version {previous}."
            )
        if version not in (None, previous):
            raise Conflict(
                f"{name} is at version {active}, and the one before it is {previous}, not {version}."
            )
        self._switch(name, self.earlier[name].pop(), back=True)

    def assign(self, asset: str, name: str | None) -> None:
        check_name("asset", asset)
        if name is None:
            self.assignments.pop(asset, None)
            return
        self.assignments[asset] = self.find(name).name
        if len(self.assignments) > MAX_ASSIGNMENTS:
            raise InputError(f"The limit is {MAX_ASSIGNMENTS} assignments. Use a pattern, such as 'pump-*'.")

    def remove(self, name: str, version: int | None) -> None:
        """Remove one version that is not active, or a whole model that no asset uses."""
        self.find(name, version)
        if version == self.active[name]:
            raise InputError(f"Version {version} of {name} is active. Activate another one first.")
        if version is None:
            if name == self.default or name in self.assignments.values():
                raise InputError(f"The model {name} is in use, as the default or by an assignment.")
            del self.active[name]
        self.versions = tuple(
            found for found in self.versions if found.name != name or version not in (None, found.version)
        )
        kept = {found.version for found in self.versions if found.name == name}
        for numbers in (self.earlier, self.candidates):
            numbers[name] = [number for number in numbers.get(name, []) if number in kept]
        if (lessons := self.lessons.get(name)) and lessons[-1].version not in kept:
            self.set_lessons(name, ())

    def _switch(self, name: str, version: int, back: bool) -> None:
        self.active[name] = version
        self.rolled_back = [other for other in self.rolled_back if other != name] + [name] * back
        self.candidates[name] = [number for number in self.candidates.get(name, []) if number != version]
        # Lessons that were taught on top of this version go on waiting.
        lessons = self.lessons.get(name, ())
        held = next((k + 1 for k, lesson in enumerate(lessons) if lesson.version == version), len(lessons))
        self.set_lessons(name, lessons[held:])
        self._prune(name, candidates=False)

    def _prune(self, name: str, candidates: bool) -> None:
        """Each kind apart, so that no amount of teaching removes what an administrator has stored."""
        needed, untried = (self.active[name], self.previous(name)), self.candidates.get(name, [])
        numbers = (found.version for found in self.versions if found.name == name)
        spare = [number for number in numbers if number not in needed and (number in untried) == candidates]
        for number in spare[:-VERSIONS_KEPT]:
            self.remove(name, number)


def _assigned(assignments: dict[str, str], asset: str) -> str | None:
    return assignments.get(assignment_of(assignments, asset) or "")


def assignment_of(assignments: dict[str, str], asset: str) -> str | None:
    """The asset's own name if that is assigned, or else the longest pattern that matches it."""
    if asset in assignments:
        return asset
    return max((pattern for pattern in assignments if chooses(pattern, asset)), key=len, default=None)
