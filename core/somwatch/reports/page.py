"""A backtest as one HTML file."""

from collections.abc import Iterator

from somwatch.reports import sight, wording
from somwatch.reports.document import bullets, document, figure, folded, grid, table, tag
from somwatch.reports.results import Backtest, EventResult, FalseAlarm

# The tables list every event. Pictures are limited, since each takes time to draw and to read.
_TIMELINES, _EVENT_PICTURES, _FALSE_ALARM_PICTURES = 6, 10, 3
_METHOD = (
    "The recorded readings were fed in order to the detector that runs live, with the same alarm delays. "
    "It was not told when the events were.",
    "An event is caught when an alarm stood during it. An alarm raised beforehand counts as a warning of it "
    "if it stood without a break, and for no more than half of the healthy time since the event before. "
    "Any other alarm in healthy time is false. Unlabelled time, such as the margin around a logged event, "
    "counts neither way.",
    "Changes were added, one at a time, to stretches of healthy readings in which no alarm had stood. One is "
    "caught when it raises an alarm before it ends. For the baseline, any reading in alarm that had not "
    "been counts. Conditions, counters, constants and switches are left unchanged.",
    "The baseline is the usual alternative: principal components that hold 90% of the variance in a sample "
    "of the same normal history, with T² and Q limits at 99%. Three readings in a row raise or clear its "
    "alarm.",
)


def to_html(result: Backtest) -> str:
    """The report as a complete page."""
    return document("somwatch backtest", (part for section in _SECTIONS for part in section(result)))


def _summary(result: Backtest) -> Iterator[str]:
    yield tag("h1", "What somwatch would have said")
    source = result.traces[0].source if len(result.traces) == 1 else f"{len(result.traces):,} recordings"
    yield tag("p", f"Backtest of {source}: {wording.scope(result)}", "note")
    yield from (tag("p", f"Warning: {warning}", "warning") for warning in result.warnings)
    yield tag("p", wording.headline(result), "finding")
    yield tag("p", wording.baseline_line(result))
    yield from table(wording.overview(result))
    yield from table(sight.added_changes(result))


def _timelines(result: Backtest) -> Iterator[str]:
    from somwatch.reports import figures

    # With many recordings, those in which somwatch went wrong are the ones to look at.
    troubled = {alarm.source for alarm in result.false_alarms}
    troubled |= {event.source for event in result.events if not event.somwatch.caught}
    traces = sorted(result.traces, key=lambda trace: trace.source not in troubled)[:_TIMELINES]
    yield tag("h2", "Over time")
    yield from _shown(len(traces), len(result.traces), "recordings, those with a miss or a false alarm first")
    for trace in traces:
        heading = [tag("h3", trace.source)] if len(result.traces) > 1 else []
        picture = figures.timeline(trace, result.timezone)
        yield figure(heading, picture, f"The score and the alarms over time for {trace.source}")


def _sight(result: Backtest) -> Iterator[str]:
    shown, whole = sight.sensors(result, sight.LISTED_SENSORS), sight.sensors(result)
    yield from table(shown)
    if len(shown.rows) < len(whole.rows):
        yield folded(f"All {len(whole.rows):,} sensors", grid(whole.header, whole.rows))


def _events(result: Backtest) -> Iterator[str]:
    yield from table(wording.events(result))
    yield from table(wording.gap_events(result))
    events = sorted(result.events, key=lambda event: (event.somwatch.caught, event.named_right))
    yield from _shown(_EVENT_PICTURES, len(events), "events, those missed or misnamed first")
    for event in events[:_EVENT_PICTURES]:
        yield _episode(result, event, event.label, wording.story(event, result))


def _false_alarms(result: Backtest) -> Iterator[str]:
    yield from table(wording.false_alarms(result))
    yield from _shown(_FALSE_ALARM_PICTURES, len(result.false_alarms), "false alarms, the longest")
    for index in wording.longest(result.false_alarms, _FALSE_ALARM_PICTURES):
        alarm = result.false_alarms[index]
        ended = alarm.end.row + 1 < len(alarm.excerpt.trace.score)
        story = f"It stood for {wording.lasted(alarm)}{'' if ended else ', until the recording ended'}."
        yield _episode(result, alarm, "False alarm", story)


def _details(result: Backtest) -> Iterator[str]:
    from somwatch.reports import figures

    yield from table(wording.sensor_alarms(result))
    yield from table(wording.confusion(result))
    caption = (
        "Each cell stands for one kind of behaviour in the training history, and neighbouring cells are "
        "alike. Every reading lands on the cell nearest to it; larger circles mean more readings. A fault "
        "that was never taught has no cells of its own, and shows in the distance from normal instead."
    )
    lead = [tag("h2", "The map"), tag("p", caption)]
    yield figure(lead, figures.landings(result), "The map's regions, and where the readings landed")
    yield tag("h2", "How this was measured")
    yield bullets([wording.model_line(result), *_METHOD])
    if notes := [n for n in (*result.model.summary.warnings, *result.notes) if n not in result.warnings]:
        yield tag("h2", "Notes on the data")
        yield bullets(notes)


_SECTIONS = (_summary, _timelines, _events, _sight, _false_alarms, _details)


def _episode(result: Backtest, episode: EventResult | FalseAlarm, title: str, story: str) -> str:
    from somwatch.reports import figures

    where = f" in {episode.source}" if len(result.traces) > 1 else ""
    lead = [tag("h3", f"{title}{where}, {wording.when(episode.start, result.timezone)}"), tag("p", story)]
    if episode.blamed:
        lead.append(tag("p", f"Most out of line: {wording.blame(episode.blamed, result)}."))
    picture = figures.episode(episode.excerpt, episode.blamed, result.timezone)
    return figure(lead, picture, "Actual against expected values of the blamed sensors, and the alarms")


def _shown(shown: int, total: int, what: str) -> Iterator[str]:
    if shown < total:
        yield tag("p", f"Pictured: {shown} of {total:,} {what}.", "note")
