"""A backtest in sentences and tables of plain text, shared by the terminal and the HTML report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from somwatch.alarms import Blame
from somwatch.alarms.conditions import finding
from somwatch.recordings.names import in_words
from somwatch.recordings.notes import counted, percent
from somwatch.recordings.recording import NORMAL
from somwatch.reports.results import (
    Backtest,
    Catch,
    EventResult,
    FalseAlarm,
    Place,
    SensorAlarm,
    Totals,
)

WEEK_S = 7 * 86_400
_LISTED_ALARMS = 20  # the longest; the JSON has all


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def duration(seconds: float) -> str:
    for unit, size, until in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < size * until:
            return f"{_figure(seconds / size)} {unit}"
    return f"{_figure(seconds / 86_400)} days"


def earliness(lead_s: float | None, lead_rows: int | None = None) -> str:
    """Such as `25 min early` or `after 2 h`; in readings when there are no times."""
    lead = lead_rows if lead_s is None else lead_s
    if not lead:
        return "-" if lead is None else "at the start"
    amount = counted(int(abs(lead)), "reading") if lead_s is None else duration(abs(lead))
    return f"{amount} early" if lead > 0 else f"after {amount}"


def clock(time: float, timezone: str) -> str:
    return f"{datetime.fromtimestamp(time, ZoneInfo(timezone)):%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def when(place: Place, timezone: str) -> str:
    return f"reading {place.row + 1:,}" if place.time is None else clock(place.time, timezone)


def lasted(episode: EventResult | FalseAlarm | SensorAlarm) -> str:
    start, end = episode.start, episode.end
    if start.time is None or end.time is None or end.time <= start.time:
        return counted(end.row - start.row + 1, "reading")
    rows = end.row - start.row
    return duration((end.time - start.time) * (rows + 1) / rows)  # the last reading stands for a period too


def outcome(catch: Catch) -> str:
    if catch.caught:
        return f"caught {earliness(catch.lead_s, catch.lead_rows)}"
    return "already in alarm" if catch.masked else "missed"


def naming(event: EventResult) -> str:
    if event.named is None:
        return "-"
    if event.named_right:
        return "right" if event.taught else "unknown (not taught)"
    return f"wrong: {event.named}"


def blame(blamed: Sequence[Blame], result: Backtest) -> str:
    """The sensors, each in the words of an alarm."""
    return "; ".join(finding(each, result.model.states) or in_words(each.sensor) for each in blamed)


def scope(result: Backtest) -> str:
    """What was replayed."""
    text = counted(result.readings, "reading")
    if result.first_time is not None and result.last_time is not None:
        first, last = (clock(time, result.timezone) for time in (result.first_time, result.last_time))
        text += f" from {first} to {last} ({result.timezone})"
    if result.judged_readings < result.readings:
        text += f", of which {result.judged_readings:,} could be judged"
    return f"{text}."


def headline(result: Backtest) -> str:
    """The finding. Without events, quiet alone would read as a clean bill of health."""
    found = f"somwatch {_record(result, result.somwatch)}."
    if result.events_in_gaps:
        more = counted(len(result.events_in_gaps), "more event" if result.events else "event")
        found += f" {more} fell in a gap in the data."
    if result.events:
        return found
    if result.added_changes is None:
        return f"{found} Whether it would catch a fault was not tested."
    tried, sensors = len(result.added_changes.sensors), counted(len(result.model.sensors), "sensor")
    step, large = (result.added_changes.totals[change].share for change in ("step", "large_step"))
    return (
        f"{found} With no event to catch, steps were added to {tried} of {sensors}: it caught {step:.0%} of "
        f"those as large as a sensor's usual variation, and {large:.0%} of those three times as large."
    )


def baseline_line(result: Backtest) -> str:
    return f"A standard PCA monitor, trained on the same history, {_record(result, result.baseline)}."


def story(event: EventResult, result: Backtest) -> str:
    """What happened in one event, in a few sentences."""
    text = f"The event lasted {lasted(event)}."
    if event.somwatch.masked:
        return f"{text} An alarm had been standing for so long by then that it cannot count as a warning."
    if event.somwatch.raised is None:
        for alarm in result.sensor_alarms:
            if alarm.source == event.source and event.start.row <= alarm.start.row <= event.end.row:
                raised = when(alarm.start, result.timezone)
                return f"{text} somwatch raised only a sensor alarm, on {_some(alarm.sensors)} ({raised})."
        return f"{text} somwatch raised no alarm about the process."
    text += f" somwatch {outcome(event.somwatch).replace('caught', 'caught it')}"
    text += f" ({when(event.somwatch.raised, result.timezone)})"
    if not event.named_right:
        return f"{text}, but called it {event.named}."
    if not event.taught:
        return f"{text}. This fault has not been taught, so the alarm said unknown."
    advice = result.model.advice.get(event.label)
    return f"{text} and named it right." + (f" The alarm's advice: {advice}" if advice else "")


def model_line(result: Backtest) -> str:
    model = result.model
    text = f"The model ({model.digest[:12]}) learned from {counted(model.summary.rows, 'reading')}"
    text += f" of {counted(len(model.sensors), 'sensor')}"
    if model.summary.spans:
        starts, ends = zip(*model.summary.spans, strict=True)
        text += f", from {clock(min(starts), result.timezone)} to {clock(max(ends), result.timezone)}"
    return f"{text}. Faults taught: {', '.join(model.faults) or 'none'}."


def overview(result: Backtest) -> ReportTable:
    def row(name: str, cell: Callable[[Totals], str]) -> tuple[str, str, str]:
        return name, cell(result.somwatch), cell(result.baseline)

    rows = []
    if result.events:
        rows.append(row("Events caught", lambda totals: f"{totals.caught} of {len(result.events)}"))
        rows.append(row("Median time of the alarm", lambda totals: earliness(totals.median_lead_s)))
    if unseen := len(result.events_in_gaps):
        rows.append(row("Events in a data gap, not counted", lambda _: f"{unseen:,}"))
    if taught := [event for event in result.events if event.taught]:
        right = sum(event.named_right for event in taught)
        rows.append(("Taught faults named right", f"{right} of {len(taught)}", "gives no names"))
    rows.append(row("False alarms", lambda totals: f"{totals.false_alarms:,}"))
    rows.append(row("False alarms per week", lambda totals: _figure(totals.false_alarms_per_week)))
    rows.append(row("Healthy time in alarm", lambda totals: percent(totals.healthy_share_in_alarm)))
    if result.model.conditions:
        rows.append(("Time in unfamiliar conditions", percent(result.coverage.unfamiliar_share), "-"))
    if result.sensor_alarms:
        rows.append(("Sensor alarms", f"{len(result.sensor_alarms):,}", "gives none"))
    note = ""
    if result.healthy_s:
        note = (
            f"With {duration(result.healthy_s)} of healthy running to go on, somwatch's true rate could be "
            f"up to {_figure(result.somwatch.false_alarms_per_week_at_most)} false alarms per asset per week "
            "(95% confidence). Time in alarm includes early warnings, and alarms that were slow to clear."
        )
    return ReportTable("Overall", ("", "somwatch", "PCA baseline"), rows, note)


def events(result: Backtest) -> ReportTable:
    rows = [
        (
            e.source,
            e.label,
            when(e.start, result.timezone),
            outcome(e.somwatch),
            naming(e),
            outcome(e.baseline),
        )
        for e in result.events
    ]
    note = "Times are measured from the logged start of each event."
    return _placed(result, "Events", ("Event", "Start", "somwatch", "Name", "PCA baseline"), rows, note)


def gap_events(result: Backtest) -> ReportTable:
    rows = [
        (
            e.label,
            e.asset or "any",
            clock(e.start_time, result.timezone),
            "not ended" if e.end_time is None else clock(e.end_time, result.timezone),
        )
        for e in result.events_in_gaps
    ]
    note = "No reading was recorded during these, so they count as neither caught nor missed."
    return ReportTable("Events in a data gap", ("Event", "Asset", "Start", "End"), rows, note)


def false_alarms(result: Backtest) -> ReportTable:
    rows = [
        (a.source, when(a.start, result.timezone), lasted(a), a.named, ", ".join(b.sensor for b in a.blamed))
        for a in (result.false_alarms[index] for index in longest(result.false_alarms, _LISTED_ALARMS))
    ]
    note = "No event was logged at these times. If one was real, add it to the events."
    header = ("Raised", "Lasted", "Called", "Sensors blamed")
    return _placed(result, _title("False alarms", len(rows), len(result.false_alarms)), header, rows, note)


def sensor_alarms(result: Backtest) -> ReportTable:
    rows = [
        (a.source, when(a.start, result.timezone), lasted(a), _some(a.sensors))
        for a in (result.sensor_alarms[index] for index in longest(result.sensor_alarms, _LISTED_ALARMS))
    ]
    note = "A sensor was missing, frozen or impossible, or a constant one moved. Not counted as false alarms."
    title = _title("Sensor alarms", len(rows), len(result.sensor_alarms))
    return _placed(result, title, ("Raised", "Lasted", "Sensors"), rows, note)


def confusion(result: Backtest) -> ReportTable:
    """One line per label, since a square of twenty faults fits neither a terminal nor a page."""
    rows = []
    for label, counts in sorted(result.confusion.items(), key=lambda item: (item[0] != NORMAL, item[0])):
        if result.events and (total := sum(counts.values())):
            named = {
                name: number for name, number in counts.items() if name not in (NORMAL, label, "unknown")
            }
            others = sorted(named, key=named.__getitem__, reverse=True)
            rows.append(
                (
                    label,
                    f"{total:,}",
                    percent(counts.get(NORMAL, 0) / total),
                    percent(counts.get(label, 0) / total if label in result.model.faults else None),
                    percent(counts.get("unknown", 0) / total),
                    ", ".join(f"{name} {percent(named[name] / total)}" for name in others) or "-",
                )
            )
    header = ("Labelled", "Readings", "No alarm", "Named right", "Unknown", "Named as")
    return ReportTable(
        "Confusion", header, rows, "The share of each label's readings, by the alarm that stood."
    )


def tables(result: Backtest) -> list[ReportTable]:
    """Every table that has something in it."""
    made = (make(result) for make in (overview, events, gap_events, false_alarms, sensor_alarms, confusion))
    return [table for table in made if table.rows]


def longest(episodes: Sequence[FalseAlarm | SensorAlarm], most: int) -> list[int]:
    """The indices of the longest episodes, in their own order."""
    return sorted(
        sorted(range(len(episodes)), key=lambda i: episodes[i].start.row - episodes[i].end.row)[:most]
    )


def _record(result: Backtest, totals: Totals) -> str:
    raised = (
        f"raised {counted(totals.false_alarms, 'false alarm') if totals.false_alarms else 'no false alarm'}"
    )
    if result.healthy_s:
        raised += f" in {duration(result.healthy_s)} of healthy running"
    # A count alone would make one endless alarm look like a good record.
    if (totals.healthy_share_in_alarm or 0) >= 0.1:
        raised += f", and was in alarm for {percent(totals.healthy_share_in_alarm)} of the healthy time"
    if not result.events:
        return raised
    if len(result.events) == 1:
        timing = "" if totals.median_lead_s is None else f" {earliness(totals.median_lead_s)}"
        return f"{'caught' if totals.caught else 'missed'} the one event{timing}. It {raised}"
    return f"caught {totals.caught} of {len(result.events)} events. It {raised}"


def _placed(
    result: Backtest, title: str, header: Sequence[str], rows: Sequence[Sequence[str]], note: str
) -> ReportTable:
    """A table whose rows begin with their source, which is worth a column only when there are several."""
    if len(result.traces) > 1:
        return ReportTable(title, ("Source", *header), rows, note)
    return ReportTable(title, header, [row[1:] for row in rows], note)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 5 else f"{', '.join(names[:4])} and {len(names) - 4} more"


def _title(title: str, listed: int, total: int) -> str:
    return title if listed == total else f"{title}: the {listed} longest of {total:,}"


def _figure(number: float | None) -> str:
    if number is None:
        return "-"
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"
