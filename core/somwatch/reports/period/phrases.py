"""A period in sentences of plain text."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from statistics import median
from zoneinfo import ZoneInfo

from somwatch.alarms import Kind, Outcome
from somwatch.recordings.names import in_words
from somwatch.recordings.notes import counted, percent
from somwatch.reports.period.counting import POORLY_WATCHED, Finding, PeriodReport
from somwatch.reports.period.facts import PeriodFacts
from somwatch.reports.wording import clock, duration

KIND_NOUNS = {
    Kind.FAULT: "fault",
    Kind.UNKNOWN: "unknown fault",
    Kind.DRIFT: "drift warning",
    Kind.SENSOR: "sensor alarm",
    Kind.NO_DATA: "silence",
}
OUTCOMES = {Outcome.REAL: "Real", Outcome.FALSE: "False", Outcome.EXPECTED: "Expected", None: "Not recorded"}


def minute(moment: float, timezone: str) -> str:
    return clock(moment // 60 * 60, timezone)


def share(part: float, whole: float) -> str:
    """Never 100% while something is left out."""
    return "-" if not whole else ">99.9%" if 0.999 < part / whole < 1 else percent(part / whole)


def period_name(facts: PeriodFacts) -> str:
    """Such as `March 2025`, or `1 Mar 2025 to 7 Mar 2025` with both days included."""
    since, until = (datetime.fromtimestamp(t, ZoneInfo(facts.timezone)) for t in (facts.since, facts.until))
    last = until - timedelta(seconds=1)
    if since.day == until.day == 1 and since.time() == until.time() == time() and (last - since).days < 31:
        return f"{since:%B %Y}"
    return " to ".join(dict.fromkeys(f"{day.day} {day:%b %Y}" for day in (since, last)))


def scope(report: PeriodReport) -> str:
    facts = report.facts
    since, until, made = (minute(t, facts.timezone) for t in (facts.since, facts.until, facts.made))
    chosen = f" matching “{facts.pattern}”" if facts.pattern else ""
    assets = counted(len(report.assets), "asset")
    return f"{assets}{chosen}, from {since} to {until} ({facts.timezone}). Made by somwatch on {made}."


def finding_name(found: Finding) -> str:
    if found.kind is Kind.FAULT:
        return in_words(found.alarm.fault[:1].upper() + found.alarm.fault[1:])
    if found.kind is Kind.DRIFT:
        # An alarm that has since outgrown its fault no longer says which that was.
        outgrown = found.alarm.kind is Kind.UNKNOWN
        return f"Drift toward {'a fault' if outgrown else in_words(found.alarm.fault)}"
    if found.kind is Kind.UNKNOWN and found.lead_s is not None:
        return "Taught fault, then an unknown one"
    return "No data" if found.kind is Kind.NO_DATA else KIND_NOUNS[found.kind].capitalize()


def headline(report: PeriodReport) -> str:
    """Quiet alone would read as a clean bill of health, so it comes with how much was watched."""
    time, kinds = report.time, Counter(found.kind for found in report.findings)
    if not time.watched and not kinds:
        return "Nothing is known of this period." if time.dropped else "Nothing was watched in this period."
    found = "No fault or drift was found."
    if kinds:
        *others, last = (counted(number, KIND_NOUNS[kind]) for kind, number in kinds.items())
        troubled = sum(bool(asset.findings) for asset in report.assets)
        listed = f"{', '.join(others)} and {last}" if others else last
        found = f"somwatch reported {listed}, on {troubled:,} of {counted(len(report.assets), 'asset')}."
    if not time.known:
        return f"{found} How much was watched is no longer known."
    of_what = "the time that is still on record" if time.dropped else "the time"
    return f"{found} The assets were watched for {share(time.watched, time.known)} of {of_what}."


def summary(report: PeriodReport) -> Iterator[str]:
    if report.leads_s:
        yield lead_line(report)
    if report.findings:
        yield outcome_line(report)
        standing = {found.alarm.asset for found in report.findings if found.end is None}
        ended = "Every finding had cleared by the end of the period."
        yield f"The period ended with {counted(len(standing), 'asset')} in alarm." if standing else ended


def lead_line(report: PeriodReport) -> str:
    warned, faults = [lead for lead in report.leads_s if lead > 0], len(report.leads_s)
    which = f"{len(warned):,} of the {faults:,} faults" if faults > 1 else "the one fault"
    text = f"{'A' if warned or faults > 1 else 'No'} warning came before {which} declared in the period"
    if len(warned) > 1:
        return f"{text}: typically {duration(median(warned))} ahead, and at least {duration(min(warned))}."
    return f"{text}, {duration(warned[0])} ahead." if warned else f"{text}."


def outcome_line(report: PeriodReport) -> str:
    outcomes = Counter(found.alarm.outcome for found in report.findings)
    if outcomes[None] == outcomes.total():
        return "Nobody has recorded yet whether the findings were real."
    known = ", ".join(f"{outcomes[outcome]:,} {outcome}" for outcome in Outcome)
    return f"The findings turned out to be: {known}" + (
        f"; {outcomes[None]:,} not recorded." if outcomes[None] else "."
    )


def warnings(report: PeriodReport) -> Iterator[str]:
    """Why the figures may look better than the plant was."""
    facts, time = report.facts, report.time
    if time.gaps >= POORLY_WATCHED * time.known > 0:
        yield (
            f"For {share(time.gaps, time.known)} of the time, readings were missing or could not be judged. "
            "A fault then would not have been seen."
        )
    if time.before >= POORLY_WATCHED * time.known > 0:
        began = min(past.first for past in facts.assets)
        if facts.since < began < facts.until:
            yield f"The first reading is from {minute(began, facts.timezone)}. Nothing was watched before."
        else:
            late = counted(sum(asset.time.before > 0 for asset in report.assets), "asset")
            yield f"{late} had sent no reading when the period began. That time counts as not watched."
    if time.dropped:
        lacking = counted(sum(asset.time.dropped > 0 for asset in report.assets), "asset")
        yield (
            f"The trends of {lacking} do not reach back to the start of the period. Nothing is known of "
            f"{share(time.dropped, time.dropped + time.known)} of the time, which the shares leave out."
        )
    if facts.alarms_since > facts.since:
        yield (
            f"Alarms that closed before {minute(facts.alarms_since, facts.timezone)} may no longer be kept, "
            "so there may have been more findings."
        )
    yield from facts.notes
