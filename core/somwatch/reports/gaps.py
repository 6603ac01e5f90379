"""Logged events that a backtest cannot count, because nothing was recorded while they lasted."""

import math
from collections.abc import Sequence

from somwatch.recordings.events import EXCLUDE, Event, without_readings
from somwatch.recordings.notes import counted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.recording import NORMAL, Recording
from somwatch.recordings.times import parse_moment
from somwatch.reports.results import GapEvent
from somwatch.reports.wording import clock

_NAMED = 3  # in the warning; the table and the JSON have all


def events_in_gaps(
    history: Sequence[Recording], events: Sequence[Event], options: ReadOptions
) -> list[GapEvent]:
    """Events outside the period, or of an asset that the history does not have, are simply not its own."""
    times = [recording.times for recording in history if recording.times is not None and len(recording)]
    if not times:
        return []
    zone = options.timezone
    since = parse_moment(options.since, zone) if options.since else min(each.min() for each in times)
    until = parse_moment(options.until, zone) if options.until else max(each.max() for each in times)
    faults = [e for e in events if e.label not in (NORMAL, EXCLUDE) and e.end >= since and e.start < until]
    unseen = without_readings(history, faults)
    foreign = set(without_readings(history, unseen, math.inf))
    own = sorted((event for event in unseen if event not in foreign), key=lambda event: event.start)
    return [GapEvent(e.asset, e.label, e.start, e.end if math.isfinite(e.end) else None) for e in own]


def gap_warnings(gaps: Sequence[GapEvent], timezone: str) -> list[str]:
    if not gaps:
        return []
    names = "; ".join(
        f"{gap.label}{f' on {gap.asset}' if gap.asset else ''} at {clock(gap.start_time, timezone)}"
        for gap in gaps[:_NAMED]
    )
    more = f"; and {len(gaps) - _NAMED:,} more" if len(gaps) > _NAMED else ""
    fell = f"{counted(len(gaps), 'event')} fell in a gap in the data"
    return [f"{fell}, and could be neither caught nor missed: {names}{more}."]
