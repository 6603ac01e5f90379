"""The readings of a period that someone has marked on a trend, to teach from or to learn a baseline from."""

from datetime import UTC, datetime, timedelta

import numpy as np

from somwatch.detection.verdicts import iso_time
from somwatch.errors import InputError
from somwatch.recordings.recording import Recording
from somwatch_service.store import Store
from somwatch_service.trends.records import GAP_STEPS, RUN_ROWS

CLOCK_SLACK = timedelta(minutes=1)  # by which a caller's "now" may be ahead of the service's
FEWEST_HOLES = 3  # between a period's readings, for them to be samples, and not all that there were


def marked_period(
    store: Store, asset: str, since: datetime | None, until: datetime | None, fewest: int
) -> Recording:
    """Real readings, never buckets' means. A period with fewer than `fewest` is refused."""
    if since and until and since >= until:
        raise InputError("The period must end after it begins.")
    found, readings = store.asset(asset), store.trends.readings(asset, since, until)
    latest, step = found.read_at, timedelta(seconds=found.interval_s or 0)
    if (
        until
        and until
        > max(store.now(), latest + step if latest else datetime.min.replace(tzinfo=UTC)) + CLOCK_SLACK
    ):
        raise InputError("The period has not ended yet. End it at the latest reading, or before.")
    if not len(readings):
        last = f" The latest of {asset} is from {iso_time(latest.timestamp())}." if latest else ""
        raise InputError(
            f"No reading is in that period, or none is kept: older ones are only sampled.{last} "
            "Mark a longer period, or use a file."
        )
    if len(readings) < fewest:
        raise InputError(
            f"This needs at least {fewest} readings, and the period keeps {len(readings)}. "
            "Mark a longer one, or use a file."
        )
    return readings


def evenly(readings: Recording) -> Recording:
    """Recent and abnormal times keep more readings than others, and must not count for more in a mean."""
    assert readings.times is not None
    steps = np.diff(readings.times)
    holes = steps[steps > GAP_STEPS * np.median(steps)]
    if len(holes) < FEWEST_HOLES:
        return readings
    cell_s = np.median(holes) + RUN_ROWS * np.median(steps)
    cells = (readings.times - readings.times[0]) // cell_s
    return readings.take(np.flatnonzero(np.arange(len(cells)) - np.searchsorted(cells, cells) < 2 * RUN_ROWS))
