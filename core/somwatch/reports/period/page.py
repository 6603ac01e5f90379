"""A period as one HTML file. A manager can stop after the first page, and the list of assets comes last."""

from collections.abc import Iterator
from statistics import median

from somwatch.recordings.notes import counted
from somwatch.reports.document import bullets, document, figure, folded, grid, table, tag
from somwatch.reports.period import attention, phrases, pictures, tables
from somwatch.reports.period.counting import PeriodReport
from somwatch.reports.wording import duration

PRINTED_FINDINGS, LISTED_FINDINGS = 30, 5000

_METHOD = (
    "A finding is an alarm about the process: a taught fault, an unknown one, or a drift toward a fault. "
    "A drift that becomes its fault is one finding. A fault that raised no alarm cannot appear here.",
    "An asset is watched while its readings arrive and can be judged, or show it stopped. Its abnormal time "
    "is that of the readings past the limit, drifts aside. Even a healthy machine has a little, in spells "
    "too short for an alarm.",
    "The score is the distance from normal, where 1 is the limit. Its trend compares the medians of the "
    "first third and the last tenth of the time watched, or its very end if a finding still stood.",
    "Findings and health follow the times of the readings, and alarm load the clock. Old trends are kept by "
    "the day at the coarsest, so at the ends of an old period the hours are apportioned.",
)


def to_html(report: PeriodReport) -> str:
    title = f"Plant health, {phrases.period_name(report.facts)}"
    return document(title, [tag("h1", title), *(part for section in _SECTIONS for part in section(report))])


def _summary(report: PeriodReport) -> Iterator[str]:
    time, warned = report.time, [lead for lead in report.leads_s if lead > 0]
    yield tag("p", phrases.scope(report), "note")
    yield tag("p", phrases.headline(report), "finding")
    yield from (tag("p", warning, "warning") for warning in phrases.warnings(report))
    tiles = {
        "Findings": f"{len(report.findings):,}" if time.watched or report.findings else "-",
        "Typical lead time": duration(median(warned)) if warned else "-",
        "Time watched": phrases.share(time.watched, time.known),
        "Of that, abnormal": phrases.share(time.fault, time.watched),
        "Alarms of all kinds": f"{len(report.raised):,}" if time.watched or report.raised else "-",
    }
    yield tag("dl", (tag("div", [tag("dt", name), tag("dd", text)]) for name, text in tiles.items()), "tiles")
    yield tag("p", " ".join(phrases.summary(report)))


def _attention(report: PeriodReport) -> Iterator[str]:
    facts = report.facts
    now = f"As things stand on {phrases.minute(facts.made, facts.timezone)}"
    yield tag("h2", "What needs attention next")
    for heading, tasks in (
        (now, attention.tasks_now(facts)),
        ("From the period", attention.tasks_from_period(report)),
    ):
        items = [tag("li", [tag("strong", f"{task.title}: "), task.detail]) for task in tasks]
        yield tag("h3", heading, "close")
        yield tag("ul", items) if items else tag("p", "Nothing.")


def _over_time(report: PeriodReport) -> Iterator[str]:
    if report.assets:
        description = "The share of the assets in each state, and the alarms raised, over the period"
        yield figure([tag("h2", "Over time")], pictures.fleet_over_time(report), description)


def _findings(report: PeriodReport) -> Iterator[str]:
    listed, total = tables.findings(report, LISTED_FINDINGS), len(report.findings)
    if total:
        yield tag("h2", "Findings" if total <= PRINTED_FINDINGS else f"Findings: the worst of {total:,}")
        yield grid(listed.header, listed.rows[:PRINTED_FINDINGS], "dense")
        yield tag("p", listed.note, "note")
    if rest := listed.rows[PRINTED_FINDINGS:]:
        yield folded(
            f"The next {counted(len(rest), 'finding')}, to unfold on screen",
            grid(listed.header, rest, "dense"),
        )
    yield from table(tables.outcomes(report))


def _not_watched(report: PeriodReport) -> Iterator[str]:
    yield tag("h2", "Time not watched")
    yield tag("p", tables.watch_line(report))
    yield from table(tables.least_watched(report), "h3", "dense")


def _load(report: PeriodReport) -> Iterator[str]:
    facts, load = report.facts, report.facts.load
    if not load:
        yield tag("h2", "Alarm load")
        yield tag("p", "The journal holds nothing from these dates, so the load on operators is not known.")
        return
    yield from table(tables.load(load, facts))
    yield from table(tables.frequent(load), "h3", "dense")


def _method(_: PeriodReport) -> Iterator[str]:
    yield tag("section", [tag("h2", "How this was counted"), tag("div", bullets(_METHOD), "note")])


def _assets(report: PeriodReport) -> Iterator[str]:
    if not report.assets:
        return
    header = "Asset", "At the end", "Score and state", "Trend", "Findings", "Abnormal", "Watched"
    rows = (
        (
            asset.name,
            tag("span", tables.state_at_end(asset), "trouble" if asset.at_end else ""),
            pictures.asset_over_time(asset),
            tables.course(asset),
            f"{len(asset.findings):,}",
            duration(asset.time.fault) if asset.time.fault else "-",
            phrases.share(asset.time.watched, asset.time.known),
        )
        for asset in report.assets
    )
    yield tag("h2", "Each asset")
    yield tag(
        "p", "Worst first. The line is the score, from 0.1 to 10, and the dotted one its limit.", "note"
    )
    yield pictures.strip_key()
    yield grid(header, rows, "dense assets")


_SECTIONS = (_summary, _attention, _over_time, _findings, _not_watched, _load, _method, _assets)
