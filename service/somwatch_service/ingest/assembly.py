"""Vectors from tags that arrive one at a time.

Only the readings' own times count, never the clock, so a replay assembles the same vectors.
"""

import math
from collections.abc import Mapping, Sequence

from somwatch_service.ingest.intake import Intake

# A scan that starts a little early still belongs to the next vector.
SCAN_SHARE = 0.9


def assemble(
    intake: Intake,
    time: float,
    values: Mapping[str, float],
    sensors: Sequence[str],
    period_s: float | None,
    max_age_s: float,
) -> list[tuple[float, list[float]]]:
    """Add some tags to an intake, and give the time and values of each vector that this completes.

    A vector is complete when every sensor has reported, or else when the next scan begins: a sampling
    period after its first tag, or, for a model with no period, when a tag comes again.
    """
    vectors = []
    if intake.fresh:
        again = any(sensor in intake.fresh and time > intake.latest[sensor][1] for sensor in values)
        # Either way in time, so that one tag dated years ahead cannot hold the vector open.
        if again if period_s is None else abs(time - intake.opened) >= SCAN_SHARE * period_s:
            vectors.append(_close(intake, sensors, max_age_s))
    for sensor, value in values.items():
        _, known_at = intake.latest.get(sensor, (0.0, -math.inf))
        if known_at - max_age_s <= time <= known_at:
            continue  # sent again, or overtaken
        if not intake.fresh:
            intake.opened = intake.newest = time
        intake.latest[sensor] = value, time
        intake.fresh.add(sensor)
        intake.newest = max(intake.newest, time)
    if len(intake.fresh) >= len(sensors) and intake.fresh.issuperset(sensors):
        vectors.append(_close(intake, sensors, max_age_s))
    return vectors


def _close(intake: Intake, sensors: Sequence[str], max_age_s: float) -> tuple[float, list[float]]:
    intake.fresh.clear()
    held = (intake.latest.get(sensor, (math.nan, intake.newest)) for sensor in sensors)
    return intake.newest, [
        value if abs(intake.newest - time) <= max_age_s else math.nan for value, time in held
    ]
