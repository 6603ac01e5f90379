"""What a source remembers of the values that it has written."""

from collections.abc import Collection, Sequence

import msgspec

from somwatch_service.bridges.opcua.changes import NodeChange


class NodeCursor(msgspec.Struct):
    """Written to Redis with every batch. Times are in seconds since the epoch.

    Attributes:
        stamps: By sensor, the source time of its last value.
        missing: The sensors whose last value is missing.
        time: Of the last good value, as the stream has it.
        lag_s: How far that was behind the server's clock. Source times often come from another device.
    """

    stamps: dict[str, float] = {}
    missing: set[str] = set()
    time: float | None = None
    lag_s: float = 0.0

    def keep_only(self, sensors: Collection[str]) -> None:
        self.stamps = {sensor: stamp for sensor, stamp in self.stamps.items() if sensor in sensors}
        self.missing.intersection_update(sensors)

    def note(self, changes: Sequence[NodeChange], server_time: float | None) -> None:
        """`server_time` is when the server sent them, or None if they tell nothing of its clock."""
        for _, sensor, value, stamp in changes:
            self.stamps[sensor] = stamp
            (self.missing.add if value is None else self.missing.discard)(sensor)
        # A bad status may be dated by the server's own clock.
        if times := [change.time for change in changes if change.value is not None]:
            self.time = max(times)
            if server_time is not None:
                self.lag_s = server_time - self.time
