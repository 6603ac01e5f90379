"""Gathering the report on a period from the store."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import median_high
from zoneinfo import ZoneInfo

import numpy as np

from somwatch.alarms import Alarm, measure_performance
from somwatch.errors import InputError
from somwatch.recordings.notes import counted, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.reports.period.counting import PeriodReport, alarm_span
from somwatch.reports.period.facts import AssetNow, AssetPast, PeriodFacts
from somwatch.reports.period.phrases import minute
from somwatch_service.names import chooses
from somwatch_service.standing import Ranked, worst_first
from somwatch_service.store import AlarmFilter, Asset, Store
from somwatch_service.store.records import MAX_PAGE
from somwatch_service.store.trends import KeptHealth

DAYS, MOST_DAYS = 30, 366
POINTS = 128  # of each asset's picture, which gives a month steps of six hours
UNSTORED_S = 60  # by which a trend can be behind its asset: three times the longest wait for a checkpoint
OTHER_CLOCK_S = 86_400  # readings dated further than this from the clock are a replay or a simulation
_YEARS = range(1971, 3000)


@dataclass(frozen=True)
class PeriodChoice:
    """A `month` such as 2025-03; or `since`, `until` and `days`, any two of which give the third."""

    month: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    days: float | None = None
    timezone: str = "UTC"

    def resolve(self, present: float) -> tuple[float, float]:
        """Its start and end, which may be after the `present`. A time with no zone is in `timezone`."""
        zone = ZoneInfo(ReadOptions(timezone=self.timezone).timezone)
        given = self._month() if self.month else (self.since, self.until)
        if any(time and time.year not in _YEARS for time in given):
            raise InputError(f"The period must lie within the years {_YEARS[0]} to {_YEARS[-1]}.")
        if self.days and all(given):
            raise InputError("Give a number of days, or both ends of the period, but not all three.")
        since, until = (t.replace(tzinfo=t.tzinfo or zone).timestamp() if t else None for t in given)
        length_s = 86_400 * (self.days or DAYS)
        if until is None:
            until = since + length_s if since and self.days else present
        return since or until - length_s, until

    def _month(self) -> tuple[datetime, datetime]:
        if self.since or self.until or self.days:
            raise InputError("Give a month or another period, not both.")
        if not (match := re.fullmatch(r"([12][0-9]{3})-(0[1-9]|1[0-2])", self.month or "")):
            raise InputError(f"{quoted(self.month)} is not a month. Write it as 2025-03.")
        first = datetime(int(match[1]), int(match[2]), 1)
        return first, (first + timedelta(days=31)).replace(day=1)


def gather(store: Store, choice: PeriodChoice, pattern: str = "") -> PeriodReport:
    """`pattern` chooses assets, as that of an assignment does."""

    def chosen(name: str) -> bool:
        return not pattern or chooses(pattern, name)

    now, assets = store.now().timestamp(), [asset for asset in store.assets() if chosen(asset.asset)]
    present = _present(assets, now)
    since, until, notes = _period(choice, present, now)
    start, end = _moment(since), _moment(until)
    open_alarms = [alarm for alarm in store.alarms.open() if chosen(alarm.asset)]
    alarms = [alarm for alarm in _alarms(store, since, until) if chosen(alarm.asset)]
    if pattern and not assets and not alarms:
        raise InputError(f"No asset matches {quoted(pattern)}. A * stands for any text.")

    fleet, alarmed = worst_first(assets, open_alarms), {alarm.asset for alarm in alarms}
    health = store.trends.health([asset for asset, _ in fleet], start, end, POINTS)
    pasts = [_past(each, kept, since, until, present) for each, kept in zip(fleet, health, strict=True)]
    listed = [past for past in pasts if past.first < until or not past.whole or past.name in alarmed]
    if later := len(pasts) - len(listed):
        first = minute(min(past.first for past in pasts if past.first >= until), choice.timezone)
        notes.append(f"Left out: {counted(later, 'asset')} with no reading until later, from {first} on.")

    journal_since, alarms_since = store.history_since()
    load_since, load_until, load = max(start, journal_since), min(end, _moment(now)), None
    if load_since < load_until:
        events = (each for each in store.events.between(load_since, load_until) if chosen(each.alarm.asset))
        load = measure_performance(events, (), load_since, load_until)
    facts = PeriodFacts(
        since=since,
        until=until,
        made=now,
        timezone=choice.timezone,
        assets=listed,
        fleet=list(map(_as_now, fleet)),
        alarms=alarms,
        open_alarms=open_alarms,
        alarms_since=alarms_since.timestamp(),
        load=load,
        pattern=pattern,
        notes=notes,
    )
    return PeriodReport.of(facts)


def _present(assets: Sequence[Asset], now: float) -> float:
    """The clock, unless most assets' readings go by quite another one."""
    offsets = [
        read_at.timestamp() - asset.heard_at.timestamp()
        for asset in assets
        if asset.verdict and (read_at := asset.read_at) and not asset.verdict.get("past")
    ]
    offset = median_high(offsets or [0.0])
    return now + offset if abs(offset) > OTHER_CLOCK_S else now


def _period(choice: PeriodChoice, present: float, now: float) -> tuple[float, float, list[str]]:
    """What is reported on, which is no time that has yet to come; and notes that say so."""
    since, until = choice.resolve(present)
    if since >= present:
        present = max(present, now)
        since, until = choice.resolve(present)
    if since >= present:
        raise InputError("The period has not begun yet.")
    if until - since < 60:
        raise InputError("The period must end at least a minute after it begins.")
    if min(until, present) - since > MOST_DAYS * 86_400 + 3600:
        raise InputError(f"A report covers at most {MOST_DAYS} days.")
    end = minute(present, choice.timezone)
    if until >= present and present != now:
        return since, present, [f"The readings are not dated by today's clock, and have reached {end}."]
    return (
        since,
        min(until, present),
        [f"The period is not over. This covers it until {end}."] * (until > present),
    )


def _alarms(store: Store, since: float, until: float) -> Iterator[Alarm]:
    """Those that were active in the period. Any earlier one may have lasted into it, so all are read."""
    wanted, cursor = AlarmFilter(all=True, until=_moment(until)), None
    while True:
        page = store.alarms.page(wanted, cursor, MAX_PAGE)
        for alarm in page.items:
            start, end = alarm_span(alarm)
            if start < until and (start >= since or end > since):
                yield alarm
        if not (cursor := page.next):
            return


def _past(ranked: Ranked, kept: KeptHealth, since: float, until: float, present: float) -> AssetPast:
    (asset, standing), series = ranked, kept.series
    edges = np.clip(np.append(series.times, series.times[-1] + series.step_s), since, until)
    first = asset.heard_at.timestamp() if kept.whole and np.isinf(kept.first) else kept.first
    up_to_date = not standing.blind and present - kept.last < asset.silent_after_s + UNSTORED_S
    due_after = kept.last if up_to_date else np.inf
    return AssetPast(asset.asset, edges, series.seconds, series.score.mean, first, kept.whole, due_after)


def _as_now(ranked: Ranked) -> AssetNow:
    asset, standing = ranked
    eta_s = (asset.verdict or {}).get("drift_eta_s") if standing.finding == "drifting" else None
    blind, heard = bool(standing.blind), asset.heard_at.timestamp()
    return AssetNow(asset.asset, standing.finding, standing.fault, blind, heard, eta_s, asset.needs_baseline)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
