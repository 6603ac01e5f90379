"""Rows from tags that arrive one at a time, or a few at a time, and not always in step.

Only the times of the readings and of their entries count, never the clock, so a replay gives the same rows.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

from somwatch_service.ingest.intake import FULL_ROUND, LONGEST_WAIT_S, Intake, Scan, Track
from somwatch_service.ingest.readings import Sensors

SCAN_SHARE = 0.9  # of the period: a scan that starts a little early still belongs to the next row
LAG_MARGIN = 1.5  # times the lag that has been seen, for which a row waits
LAG_MEMORY = 3  # lags for which that is believed without being seen again
MOST_OPEN = 4000  # rows of one track, which bounds its memory
FEW_SENSORS = 3  # a model with over this many times the sensors that have come could not watch the asset
BACK_FILL_WAIT_S = 86_400.0  # for which earlier rows are held open, since nobody is waiting for them
IDLE_ROWS = 100  # from one track, after which the other has ended
# Evidence that a tag is sent on change: 1 for each irregular skip, less a little for any other value.
ON_CHANGE_PROOF, REGULAR_VALUE, MOST_EVIDENCE = 3, 0.25, 8
WITNESSES = 2  # tags with that proof; a single one may be failing
IRREGULAR = 0.25  # a tag's gaps differ by more than this share if it is sent on change, not just seldom

Rows = list[tuple[float, list[float]]]  # a time and the values
_opened, _newest = attrgetter("opened"), attrgetter("newest")


@dataclass(frozen=True)
class InputLayout:
    """What decoding needs to know of a model."""

    sensors: Sensors
    period_s: float | None
    tag_max_age_s: float
    # By sensor that has one: whether a value is past a hard limit.
    hard_limits: Mapping[str, Callable[[float], bool]] = field(default_factory=dict, hash=False)
    patience_s: float = math.inf  # for which entries may keep arriving, and their rows be kept for a catch-up


def assemble(
    intake: Intake, time: float, values: Mapping[str, float], layout: InputLayout, arrived: float
) -> Rows:
    """Add the tags of an entry that `arrived` then, and give the rows that this completes.

    A row is complete when all that it awaits have reported in it or in a later one, or one is past a limit.
    Failing that, it is when a later row begins, or as long after that as this asset's tags have been seen
    to lag.
    """
    rows: Rows = []
    if (track := _track_for(intake, time, values, layout, rows)) is None:
        return rows
    heard, scans = track.heard, track.scans
    news = {sensor: (value, time) for sensor, value in values.items() if heard.get(sensor, -math.inf) < time}
    if not news:
        return rows
    # A tag's first value may be as old as its last change, and says nothing of a lag.
    lateness = 0.0 if heard.keys().isdisjoint(news) else track.newest - time
    heard.update(dict.fromkeys(news, time))
    track.newest, track.idle = max(track.newest, time), 0
    if time <= track.last_time:  # its row has gone
        track.held.update(news)
        _learn_lag(track, lateness)
        return rows

    place = _scan_for(scans, time, news, layout.period_s or math.inf)
    scan = scans[place]
    begins = not scan.samples and place == len(scans) - 1
    if not place:
        track.advanced = arrived
    scan.samples.update(news)
    scan.newest = max(scan.newest, time)
    if place < len(scans) - 1:
        _learn_lag(track, lateness)
    if _is_whole(intake, track, scan, layout) or (
        layout.hard_limits and _passes_a_limit(track, values, layout)
    ):
        _close(intake, track, place + 1, layout, rows)
    elif begins:
        if track.last_time - track.lag_seen > LAG_MEMORY * track.lag:  # by the rows, so not in an outage
            track.lag = 0.0
        _close_due(intake, track, _due(intake, track, values, layout, arrived), layout, rows)
    _close(intake, track, len(scans) - MOST_OPEN, layout, rows)
    if len(intake.tracks) > 1:
        _retire_idle(intake, track, layout, rows)
    return rows


def awaits_catch_up(intake: Intake, layout: InputLayout) -> bool:
    """Whether `give_up_waiting` has rows to give."""
    return any(_due_in_the_end(intake, track, layout) for track in intake.tracks)


def give_up_waiting(intake: Intake, layout: InputLayout) -> Rows:
    """The rows that were open only because other sources might yet catch up."""
    rows: Rows = []
    for track in intake.tracks:
        _close_due(intake, track, _due_in_the_end(intake, track, layout), layout, rows)
    return rows


def _due_in_the_end(intake: Intake, track: Track, layout: InputLayout) -> int:
    return len(track.scans) and _due(intake, track, track.scans[-1].samples, layout, math.inf)


def _due(intake: Intake, track: Track, tags: Collection[str], layout: InputLayout, arrived: float) -> int:
    """How many rows have waited long enough, now that these tags have begun the last."""
    oldest_open = track.scans[-1].opened - _wait(intake, track, tags, layout, arrived)
    return bisect_right(track.scans, oldest_open, hi=len(track.scans) - 1, key=_opened)


def _close_due(intake: Intake, track: Track, count: int, layout: InputLayout, rows: Rows) -> None:
    _close(intake, track, count, layout, rows)
    if count and intake.turns:
        intake.turns = FULL_ROUND


def _wait(intake: Intake, track: Track, tags: Collection[str], layout: InputLayout, arrived: float) -> float:
    """How long a row stays open, once these tags have begun a later one."""
    if len(track.scans) > 1:
        # Rows of so few sensors could not be judged, and the others may yet be flushed.
        if len(track.heard) == len(tags) < len(layout.sensors.names) / FEW_SENSORS:
            return track.longest_wait
        # Sources make up for an outage one after another. Only time tells that from the others' death.
        if arrived - track.advanced < layout.patience_s and _runs_ahead(intake, track, tags):
            return BACK_FILL_WAIT_S
    return track.longest_wait if 0 < intake.turns < FULL_ROUND else LAG_MARGIN * track.lag


def _runs_ahead(intake: Intake, track: Track, tags: Collection[str]) -> bool:
    """Whether these tags alone have gone on from the last row, though others used to keep step."""
    others = [(tag, time) for tag, time in track.heard.items() if tag not in tags]
    return (
        not intake.on_change
        and all(time <= track.last_time for _, time in others)
        and any(time >= track.last_began and tag not in intake.skips for tag, time in others)
    )


def _is_whole(intake: Intake, track: Track, scan: Scan, layout: InputLayout) -> bool:
    """Only the first row awaits a sensor that has never come. No flushed row awaits one that has died."""
    samples, names = scan.samples, layout.sensors.names
    if len(samples) >= len(names) and all(map(samples.__contains__, names)):
        return True
    if track.last_time == -math.inf:
        return False
    if intake.on_change or track.lag < (layout.period_s or math.inf):
        return len(samples) == len(track.heard)
    expired = track.last_time - layout.tag_max_age_s
    return all(time < expired or sensor in samples for sensor, time in track.heard.items())


def _passes_a_limit(track: Track, values: Mapping[str, float], layout: InputLayout) -> bool:
    """Such a value may be the last before a trip, so it cannot wait for the rest of its row."""
    return any(
        is_past(value) and not (sensor in track.held and is_past(track.held[sensor][0]))
        for sensor, value in values.items()
        if (is_past := layout.hard_limits.get(sensor))
    )


def _track_for(
    intake: Intake, time: float, values: Mapping[str, float], layout: InputLayout, rows: Rows
) -> Track | None:
    """The nearest in which these tags go on rising, or else a new one. None if they were sent before."""
    tracks, nearest = intake.tracks, None
    for track in tracks:
        behind = max(time - track.heard.get(sensor, -math.inf) for sensor in values)
        if behind == 0:
            return None
        rises = behind > 0 and time > track.last_time - max(track.longest_wait, layout.tag_max_age_s)
        if rises and (nearest is None or abs(time - track.newest) < abs(time - nearest.newest)):
            nearest = track
    if nearest is not None:
        return nearest
    if not tracks:
        tracks.append(Track())
        return tracks[0]
    leader = max(tracks, key=_newest)
    if all(0 <= leader.heard.get(sensor, math.inf) - time <= layout.tag_max_age_s for sensor in values):
        return None  # overtaken
    for track in tracks:
        if track is not leader:
            _close(intake, track, len(track.scans), layout, rows)
    intake.tracks = [leader, Track(longest_wait=BACK_FILL_WAIT_S)]
    return intake.tracks[1]


def _scan_for(scans: list[Scan], time: float, news: Mapping[str, object], period_s: float) -> int:
    """The place of the open row that is near this time and lacks these tags. One is made if need be."""
    after = bisect_right(scans, time, key=_opened)
    if after:
        scan = scans[after - 1]
        near = time - scan.opened < SCAN_SHARE * period_s and time - scan.newest <= period_s / 2
        if near and scan.samples.keys().isdisjoint(news):
            return after - 1
    if after < len(scans):
        scan = scans[after]
        if scan.opened - time <= period_s / 2 and scan.samples.keys().isdisjoint(news):
            return after
    scans.insert(after, Scan(time, time, {}))
    return after


def _learn_lag(track: Track, lateness: float) -> None:
    if track.lag / 2 < lateness <= track.longest_wait:
        track.lag, track.lag_seen = max(track.lag, lateness), track.newest


def _close(intake: Intake, track: Track, count: int, layout: InputLayout, rows: Rows) -> None:
    """Add a track's oldest open rows to `rows`."""
    if count <= 0:
        return
    for scan in track.scans[:count]:
        _learn_on_change(intake, track, scan)
        track.held.update(scan.samples)
        time, held = scan.newest, track.held
        for other in intake.tracks if intake.on_change else ():
            if other is not track:
                held = {sensor: last for sensor, last in other.held.items() if last[1] <= time} | held
        oldest = -math.inf if intake.on_change else time - layout.tag_max_age_s
        samples = (held.get(sensor, (math.nan, time)) for sensor in layout.sensors.names)
        rows.append((time, [value if since >= oldest else math.nan for value, since in samples]))
        track.last_began, track.last_time = min(since for _, since in scan.samples.values()), time
    del track.scans[:count]


def _learn_on_change(intake: Intake, track: Track, scan: Scan) -> None:
    """Tags that keep skipping rows, and at no fixed interval, are sent on change."""
    skips, changed = intake.skips, False
    for sensor, (_, time) in scan.samples.items():
        _, before = track.held.get(sensor, (0.0, time))
        skipped = before < track.last_began
        if skipped or sensor in skips:
            evidence, last_gap = skips.pop(sensor, (0.0, 0.0))
            gap, changed = time - before, True
            irregular = skipped and abs(gap - last_gap) > IRREGULAR * min(gap, last_gap)
            evidence = min(evidence + (1 if irregular else -REGULAR_VALUE), MOST_EVIDENCE)
            if evidence > 0 or skipped:
                skips[sensor] = max(evidence, 0.0), gap
    if changed:
        evidence_of = [evidence for evidence, _ in skips.values()]
        proven = sum(evidence >= ON_CHANGE_PROOF for evidence in evidence_of) >= WITNESSES
        intake.on_change = proven or (intake.on_change and max(evidence_of, default=0) >= 1)


def _retire_idle(intake: Intake, busy: Track, layout: InputLayout, rows: Rows) -> None:
    """A back-fill has ended, or the clock has been set back for good."""
    idle = next(track for track in intake.tracks if track is not busy)
    idle.idle += len(rows)
    if idle.idle >= IDLE_ROWS:
        _close(intake, idle, len(idle.scans), layout, rows)
        if intake.on_change:
            busy.held = {
                sensor: (value, busy.last_time) for sensor, (value, _) in idle.held.items()
            } | busy.held
        intake.tracks, busy.longest_wait = [busy], LONGEST_WAIT_S
