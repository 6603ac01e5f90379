"""What a user can say about a file. All of it is optional."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from somwatch.errors import InputError
from somwatch.recordings.names import match_names
from somwatch.recordings.tags import Placement, TagMap, place_tags

FILES_AS = ("runs", "sensors", "assets")

Known = TypeVar("Known")


@dataclass(frozen=True)
class EventOptions:
    """The columns of a table of events, where neither their names nor their content give them away.

    Attributes:
        normal: Further texts that mean a healthy machine, in a log of changes of status.
        duration_s: How long an event lasts if the table gives it no end.
    """

    start: str | None = None
    end: str | None = None
    label: str | None = None
    asset: str | None = None
    normal: tuple[str, ...] = ()
    duration_s: float | None = None


@dataclass(frozen=True)
class ReadOptions:
    """How to read recordings and event lists.

    Attributes:
        timezone: IANA name of the zone for times that carry none.
        day_first: Whether 01/02/2025 is 1 February. None works it out, or refuses when it cannot.
        time_format: A strftime pattern, for times in a form that is not recognised.
        decimal: The decimal mark, "." or ",". None works it out, or refuses when it cannot.
        time_column: The column of times, where its name and content do not give it away.
        label_column: The column of labels, where it is not called `label`.
        asset_column: The column that names the machine, where it is not called `asset`.
        tag_column: In a table with a row per tag and time, the column that names the tag.
        value_column: In such a table, the column of values.
        ignore: Columns or tags that are not sensors. `*` and `?` are wildcards.
        since: Keep readings from this time on (ISO 8601).
        until: Keep readings before this time (ISO 8601).
        step_s: Seconds between the rows built from a long file. None uses the tags' usual interval.
        sheet: The worksheet to read. None takes the longest.
        files_as: What several files are: `runs`, `sensors` or `assets`. None works it out.
        events: How to read a table of events.
        expect_tags: Whether to remark on a source in which `tags` matches no name.
        tags: Maps names such as `GT3.TAT` to assets and sensors.
        keep_untimed: Keep a wide table's readings that have no readable time, with the time NaN.
            For scoring, which owes each reading a verdict; training and events need the times.
        switches: For each sensor of the model that the readings are for, whether words such as On and Off
            are its values, as `somwatch.values.switches` gives it. Any other sensor takes those words only
            if it has no numbers.
        states: By sensor, its own words for 0, 1 and so on.
        units: By sensor, the unit to convert to, where a source's differs by a prefix.
    """

    timezone: str = "UTC"
    day_first: bool | None = None
    time_format: str | None = None
    decimal: str | None = None
    time_column: str | None = None
    label_column: str | None = None
    asset_column: str | None = None
    tag_column: str | None = None
    value_column: str | None = None
    ignore: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    step_s: float | None = None
    sheet: str | None = None
    keep_untimed: bool = False
    switches: Mapping[str, bool] = field(default_factory=dict, hash=False)
    tags: TagMap = field(default_factory=TagMap, hash=False)
    expect_tags: bool = True
    files_as: str | None = None
    events: EventOptions = field(default_factory=EventOptions)
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    units: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.timezone != "UTC":
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise InputError(
                    f"Unknown time zone {self.timezone!r}. Use a name such as Europe/Berlin or UTC."
                ) from None
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.files_as not in (None, *FILES_AS):
            raise InputError(f"Files can be read as runs, sensors or assets, not as {self.files_as!r}.")
        if self.step_s is not None and not 0.001 <= self.step_s < float("inf"):
            raise InputError(f"The step must be at least 0.001 seconds, not {self.step_s}.")
        for limit in (self.since, self.until):
            if not isinstance(limit, str | None):
                raise InputError(f"since and until take text such as '2025-03-13T06:00', not {limit!r}.")
        if not isinstance(self.tags, TagMap):
            raise InputError("tags takes a TagMap, such as TagMap('{asset}.{sensor}') or read_tags(path).")
        if isinstance(self.ignore, str):
            raise InputError(f"ignore takes a sequence of names: write ({self.ignore!r},).")

    def switches_among(self, names: Sequence[str]) -> dict[str, bool]:
        """`switches`, for those of a file's names that stand for one of the model's sensors."""
        return self._among(self.switches, names)

    def states_among(self, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """`states`, in the same way."""
        return self._among(self.states, names)

    def _among(self, known: Mapping[str, Known], names: Sequence[str]) -> dict[str, Known]:
        if not known:
            return {}
        placement = self.place_tags(None, names) if self.tags else None
        found = {name: known[sensor] for sensor, name in match_names(names, list(known)).items()}
        for own in placement.assets.values() if placement else ():
            found |= {own[its]: known[sensor] for sensor, its in match_names(list(own), list(known)).items()}
        return found

    def place_tags(self, own: str | None, names: Sequence[str]) -> Placement | None:
        """Where these names belong, in readings of the asset `own`. None if none of them is a tag."""
        sensors = tuple(self.switches) or None
        return place_tags([self.tags], names, own, lambda _: sensors)

    def no_readings(self, source: str) -> InputError:
        """The error for a source that has nothing in the time asked for."""
        limits = [f" {word} {time}" for word, time in (("from", self.since), ("before", self.until)) if time]
        return InputError(f"{source}: there are no readings{' and'.join(limits)}.")
