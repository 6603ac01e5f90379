"""Vectors from tags that arrive one at a time.

Only the readings' own times count, never the clock, so a replay assembles the same vectors.
"""

import math
from collections.abc import Mapping, Sequence

from somwatch_service.store.records import Frame

# A scan that starts a little early still belongs to the next vector.
SCAN_SHARE = 0.9


def assemble(
    frame: Frame,
    time: float,
    values: Mapping[str, float],
    sensors: Sequence[str],
    period_s: float | None,
    max_age_s: float,
) -> list[tuple[float, list[float]]]:
    """Add some tags to a frame, and give the time and values of each vector that this completes.

    A vector is complete when every sensor has reported, or else when the next scan begins: a sampling
    period after its first tag, or, for a model with no period, when a tag comes again.
    """
    vectors = []
    if frame.fresh:
        again = any(sensor in frame.fresh and time > frame.latest[sensor][1] for sensor in values)
        # Either way in time, so that one tag dated years ahead cannot hold the frame open.
        if again if period_s is None else abs(time - frame.opened) >= SCAN_SHARE * period_s:
            vectors.append(_close(frame, sensors, max_age_s))
    for sensor, value in values.items():
        _, known_at = frame.latest.get(sensor, (0.0, -math.inf))
        if known_at - max_age_s <= time <= known_at:
            continue  # sent again, or overtaken
        if not frame.fresh:
            frame.opened = frame.newest = time
        frame.latest[sensor] = value, time
        frame.fresh.add(sensor)
        frame.newest = max(frame.newest, time)
    if len(frame.fresh) >= len(sensors) and frame.fresh.issuperset(sensors):
        vectors.append(_close(frame, sensors, max_age_s))
    return vectors


def _close(frame: Frame, sensors: Sequence[str], max_age_s: float) -> tuple[float, list[float]]:
    frame.fresh.clear()
    held = (frame.latest.get(sensor, (math.nan, frame.newest)) for sensor in sensors)
    return frame.newest, [
        value if abs(frame.newest - time) <= max_age_s else math.nan for value, time in held
    ]
