"""A period in tables of plain text."""

from collections import Counter

from somwatch.alarms import Kind, Performance
from somwatch.recordings.names import in_words
from somwatch.recordings.notes import counted, percent
from somwatch.reports.period.counting import AssetHealth, Finding, PeriodReport
from somwatch.reports.period.facts import PeriodFacts
from somwatch.reports.period.phrases import KIND_NOUNS, OUTCOMES, finding_name, minute, share
from somwatch.reports.wording import ReportTable, duration

LEAST_WATCHED = 10


def findings(report: PeriodReport, most: int) -> ReportTable:
    zone = report.facts.timezone
    rows = [
        (
            found.alarm.asset,
            finding_name(found) + (", in back-filled readings" if found.alarm.past else ""),
            minute(found.start, zone),
            _warning(found, zone),
            "Still standing" if found.end is None else f"After {duration(found.end - found.start)}",
            OUTCOMES[found.alarm.outcome],
        )
        for found in report.findings[:most]
    ]
    note = (
        "Worst first, as they stood when the period ended, including any raised before it. Lead time runs "
        "from the first warning until the fault was declared, not until the machine would have failed."
    )
    return ReportTable(
        "Findings", ("Asset", "Finding", "Raised", "Lead time", "Cleared", "Outcome"), rows, note
    )


def _warning(found: Finding, timezone: str) -> str:
    if found.lead_s is not None:
        return duration(found.lead_s) if found.lead_s else "No warning"
    if found.fault_time:
        return f"Fault followed on {minute(found.fault_time, timezone)}"
    return "Not recorded" if found.alarm.was_fault else "-"


def outcomes(report: PeriodReport) -> ReportTable:
    counts = Counter((found.kind, found.alarm.outcome) for found in report.alarms)
    rows = [
        (f"{noun.capitalize()}s", *(f"{number:,}" for number in (sum(numbers), *numbers)))
        for kind, noun in KIND_NOUNS.items()
        if any(numbers := [counts[kind, outcome] for outcome in OUTCOMES])
    ]
    note = "As operators have recorded them. Expected is a true change with a known cause, such as a test."
    return ReportTable("What the alarms turned out to be", ("", "All", *OUTCOMES.values()), rows, note)


def least_watched(report: PeriodReport) -> ReportTable:
    lacking = [asset for asset in report.assets if asset.time.gaps]
    lacking.sort(key=lambda asset: -asset.time.gaps)
    rows = [
        (
            asset.name,
            duration(asset.time.gaps),
            share(asset.time.gaps, asset.time.known),
            f"{sum(found.kind is Kind.NO_DATA for found in asset.alarms):,}",
        )
        for asset in lacking[:LEAST_WATCHED]
    ]
    title = "Gaps" if len(rows) == len(lacking) else f"Gaps: the {len(rows)} worst of {len(lacking):,} assets"
    return ReportTable(title, ("Asset", "Not watched", "Share of the time", "Alarms for silence"), rows)


def watch_line(report: PeriodReport) -> str:
    time = report.time
    if not time.known:
        return "There is no record of what was watched."
    if time.known == time.watched:
        return "Every asset was watched for all of the time that is on record."
    causes = ("gaps in the readings", time.gaps), ("the time before an asset's first reading", time.before)
    parts = " and ".join(f"{share(seconds, time.known)} in {cause}" for cause, seconds in causes if seconds)
    return f"Added over all assets, {duration(time.gaps + time.before)} went unwatched: {parts}."


def load(figures: Performance, facts: PeriodFacts) -> ReportTable:
    ack = "None was acknowledged" if figures.median_ack_s is None else duration(figures.median_ack_s)
    floods = f"{counted(len(figures.floods), 'flood')}, {percent(figures.flood_share)} of the time"
    rows = [
        ("Alarms raised", f"{figures.announced:,}", ""),
        ("Alarms an hour", f"{figures.per_hour:,.2f}", "6 or fewer"),
        ("Most in ten minutes", f"{figures.peak_10_min:,}", "10 or fewer"),
        ("Floods", floods, "Under 1% of the time"),
        ("Median time to acknowledge", ack, ""),
    ]
    span, note = "In the period", ""
    if (begins := figures.since.timestamp()) > facts.since:
        span, note = f"From {minute(begins, facts.timezone)} only", "The journal reaches no further back."
    return ReportTable("Alarm load", ("", span, "Usual target for one operator"), rows, note)


def frequent(figures: Performance) -> ReportTable:
    rows = [
        (
            each.asset,
            KIND_NOUNS[each.kind].capitalize()
            + (f": {in_words(each.fault)}" if each.kind in (Kind.FAULT, Kind.DRIFT) else ""),
            f"{each.alarms:,}",
        )
        for each in figures.frequent
        if each.alarms > 1
    ]
    return ReportTable("Most frequent", ("Asset", "Alarm", "Times"), rows)


def state_at_end(asset: AssetHealth) -> str:
    if asset.at_end:
        return finding_name(asset.at_end)
    if not asset.past:
        return "Retired since"
    if not asset.time.watched:
        return "Not on record" if asset.time.dropped else "Not watched"
    # With no worker there is no alarm for silence either.
    return "No alarm" if asset.watched_at_end else "Not watched"


def course(asset: AssetHealth) -> str:
    if not asset.scores:
        return "-"
    early, late = (f"{score:.1f}" if score < 10 else f"{score:,.0f}" for score in asset.scores)
    return (
        f"Steady, {late}" if asset.course == "steady" else f"{asset.course.capitalize()}, {early} to {late}"
    )
