"""What needs attention next. Each item names a few assets and counts the rest, so no fleet makes it long."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from somwatch.alarms import Kind, Outcome
from somwatch.alarms.alarm import AWAITING, HELD
from somwatch.recordings.names import in_words
from somwatch.recordings.notes import counted
from somwatch.reports.period.counting import POORLY_WATCHED, PeriodReport
from somwatch.reports.period.facts import AssetNow, PeriodFacts
from somwatch.reports.period.phrases import finding_name, minute
from somwatch.reports.wording import duration

NAMED = 5  # in one item
RECURRING = 3  # alarms of one sort on one asset


class Task(NamedTuple):
    title: str
    detail: str


def tasks_now(facts: PeriodFacts) -> Iterator[Task]:
    """From how things stand as the report is made, whenever the period was."""

    def having(*findings: str) -> list[AssetNow]:
        return [asset for asset in facts.fleet if asset.finding in findings]

    def trouble(asset: AssetNow) -> str:
        eta = "" if asset.eta_s is None or asset.blind else f"about {duration(asset.eta_s)} away"
        parts = in_words(asset.fault or "no taught fault"), eta, "now not watched" * asset.blind
        return f"{asset.name} ({', '.join(filter(None, parts))})"

    blind = [
        f"{asset.name} (last heard {minute(asset.heard, facts.timezone)})"
        for asset in facts.fleet
        if asset.blind
    ]
    yield from _task("Inspect {} in a fault", "asset", list(map(trouble, having("fault", "unknown"))))
    yield from _task("Restore the watch on {}", "asset", blind)
    yield from _task(
        "Plan work on {} drifting toward a fault", "asset", list(map(trouble, having("drifting")))
    )
    yield from _task("Check the sensors of {}", "asset", [asset.name for asset in having("sensor")])
    yield from _task("Give a baseline to {}", "asset", [a.name for a in facts.fleet if a.needs_baseline])
    held = [alarm.asset for alarm in facts.open_alarms if alarm.state in HELD]
    yield from _task("Review {} that operators have silenced", "alarm", held)
    yield from _task("Acknowledge {}", "alarm", [a.asset for a in facts.open_alarms if a.state in AWAITING])


def tasks_from_period(report: PeriodReport) -> Iterator[Task]:
    sorts = Counter((found.alarm.asset, finding_name(found).lower()) for found in report.raised)
    again = [f"{asset} ({name}, {n} times)" for (asset, name), n in sorts.most_common() if n >= RECURRING]
    yield from _task("Find the cause of {}", "recurring alarm", again)
    rising = [
        f"{asset.name} (score {asset.scores[0]:.1f} to {asset.scores[1]:.1f})"
        for asset in report.assets
        if asset.scores and asset.course == "rising" and not asset.findings
    ]
    yield from _task("Keep an eye on {} moving away from normal with no alarm", "asset", rising)
    poor = sorted(report.assets, key=lambda asset: -asset.time.gaps)
    gaps = [f"{a.name} ({duration(a.time.gaps)})" for a in poor if a.time.gap_share >= POORLY_WATCHED]
    yield from _task("Look into the long gaps in the data of {}", "asset", gaps)
    false = [found.alarm.asset for found in report.findings if found.alarm.outcome is Outcome.FALSE]
    yield from _task("Teach the model from {}, if that has not been done", "false alarm", false)
    unnamed = [f.alarm.asset for f in report.findings if (f.kind, f.alarm.outcome) == (Kind.UNKNOWN, "real")]
    yield from _task("Teach the model the name of {}", "real fault", unnamed)
    open_ended = [found.alarm.asset for found in report.findings if found.end and not found.alarm.outcome]
    yield from _task("Record the outcome of {}", "finding", open_ended)


def _task(title: str, noun: str, items: Sequence[str]) -> Iterator[Task]:
    if items:
        names = list(dict.fromkeys(items))
        more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
        yield Task(title.format(counted(len(items), noun)), f"{', '.join(names[:NAMED])}{more}.")
