"""What each column of a table of events is for."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from somwatch.recordings.headings import edge, names_machines, words
from somwatch.recordings.names import plain_name
from somwatch.recordings.notes import listed, quoted
from somwatch.recordings.options import ReadOptions
from somwatch.recordings.patterns import is_number
from somwatch.recordings.roles import FreeColumns
from somwatch.recordings.table import Table
from somwatch.recordings.time_cells import TimeColumns, are_periods
from somwatch.recordings.time_columns import times_and_clocks, with_clock

# What an alarm journal says when a fault comes, when it goes, and in between.
COMES = r"on|activ(?:e|ated)|raised?|set|came|come|(?:in)?coming|in|alarm|alm|start(?:ed)?|true|1|\+|k|kommt"
GOES = (
    r"off|inactive|deactivated|clear(?:ed)?|reset|went|gone|(?:out)?going|out|rtn"
    r"|return(?:ed)?(?: to normal)?|normal|ok|end(?:ed)?|resolved|restored|false|0|-|g|geht"
)
_NOTICED = r"\b(?:(?:un)?ack(?:ed|nowledged?)?|q|quittiert|shelved)\b"

_LABELS = (
    "label", "fault", "failure", "reason", "cause", "problem",
    "störung|fehler|ursache|grund|panne|défaut|aver[ií]a|fall[ao]|falha|guasto|causa|storing", "event",
    "alarm", "message|meldung|meldetext", "descri(?:p|z|ç)|beschreibung|omschrijving|summary|title|text",
    "status|state|zustand|mode", "type|category|class|component", "comment|remark|note",
)  # fmt: skip
_NO_LABEL = (
    r"\b(?:id|no|nr|number|by|priority|severity|level|user|old|previous|prior|from)\b"
    r"|\b(?:op[eé]ra[td](?:or|eur)|t[eé]ch?ni[ck]|respons[aiá]|assign|bearbeiter)"
)
_DURATION = r"duration|downtime|dauer|length|elapsed|\b(?:minutes|mins|hours|hrs|seconds)\b"
_NOT_WHEN = r"\back|plan|sched|targ|due|modif|updat|chang|export|quitt"
_HALTS = r"\b(?:stop|stopped|off|out)\b"
_REPORTED = r"report|creat|request|logged|enter"
_EDGE_NAMES = r"(?:start|begin|beginn|end|ende|stop|finish)(?:time|date|ed)?|from|to|until|von|bis"


@dataclass
class EventColumns:
    """The columns by their use.

    Attributes:
        label: "" in a list of nothing but times.
        periods: Whether `start` holds the end as well.
        status: A state of the machine beside the label, such as Running or Stopped.
        change: In an alarm journal, the column that says whether the label came or went.
    """

    start: TimeColumns
    end: TimeColumns | None = None
    periods: bool = False
    duration: str | None = None
    label: str = ""
    status: str | None = None
    change: str | None = None
    asset: str | None = None
    advice: str | None = None

    @property
    def has_ends(self) -> bool:
        return bool(self.end or self.periods or self.duration)


def find_event_columns(table: Table, options: ReadOptions, assets: Collection[str]) -> EventColumns:
    """`assets` are those of the recordings, by which their column shows under any name."""
    free, given = FreeColumns(table, ReadOptions()), options.events
    label = free.take_given(given.label, "--event-label")
    asset = free.take_given(given.asset, "--event-asset")
    durations = [
        name for name in free.keys if _is_duration(free, name) and name not in (given.start, given.end)
    ]
    for name in durations:
        free.take(name)
    columns = _find_period(free, given.start, given.end)
    if not columns.has_ends:
        columns.duration = next(iter(durations), None)
    columns.asset = asset or free.take(_asset(free, assets))
    columns.advice = free.take(
        next(iter(free.named(("advice", "action", "remedy", "correctiveaction"))), None)
    )
    if not columns.has_ends:
        changes = [name for name in free.keys if _holds_changes(free, name)]
        # Alone, such a column is the status itself.
        if changes and (label or any(_is_text(free, name) for name in free.keys if name not in changes)):
            columns.change = free.take(changes[0])
    columns.label = label or _label(free)
    free.take(columns.label)
    columns.status = free.take(
        next(iter(free.matching("(?:machine|new|to)?(?:status|state|mode)|zustand")), None)
    )
    used = [*columns.start.names, *(columns.end.names if columns.end else filter(None, [columns.duration]))]
    named = f"labels from {quoted(columns.label)}" if columns.label else "no labels"
    table.notes.add(f"read with times from {listed(used)} and {named}.")
    if unused := [name for name in free.keys if table.sample(name)]:
        table.notes.add(f"not used: {listed(unused)}.")
    return columns


def _is_duration(free: FreeColumns, name: str) -> bool:
    named = re.search(_DURATION, words(name)) and not edge(name) and not free.holds_times(name)
    return bool(named) and free.mostly(name, lambda cell: re.match("[-0-9]|PT?[0-9]", cell))


def _find_period(free: FreeColumns, start: str | None, end: str | None) -> EventColumns:
    table = free.table
    timed, clocks = times_and_clocks(free)
    # Counts of days or seconds, and ends that are mostly open, show only by their names.
    for name in free.keys:
        cells = table.sample(name)
        counts = any(is_number(cell) and len(cell) > 4 for cell in cells) and re.search(
            "time|date|zeit", words(name)
        )
        blank = edge(name) == "end" and not any(re.fullmatch(r"\D{9,}|[01]", cell) for cell in cells)
        if name not in (*timed, *clocks) and (
            counts
            or re.fullmatch(_EDGE_NAMES, free.keys[name])
            or (blank and re.search("time|date|zeit|at$", words(name)))
        ):
            (clocks if any(re.fullmatch(r"[0-9]+:[0-9:]+", cell) for cell in cells) else timed).append(name)
    timed.sort(key=table.columns.index)
    clocks.sort(key=table.columns.index)
    start, end = free.take_given(start, "--event-start"), free.take_given(end, "--event-end")
    timed += [name for name in (start, end) if name and name not in (*timed, *clocks)]
    moments = _moments(free, timed, clocks)
    if not moments:
        raise table.notes.error(
            f"events need dates, and {listed(table.columns)} has none. Give --event-start."
        )
    for name in (*timed, *clocks):
        free.take(name)

    def heading(moment: TimeColumns) -> str:
        return " ".join(map(words, moment.names))

    def side(moment: TimeColumns) -> str | None:
        return edge(moment.clock or "") or edge(moment.name)

    def pick(given: str | None, which: str, among: list[TimeColumns]) -> TimeColumns | None:
        own = (m for m in among if (given in m.names if given else side(m) == which))
        return min(own, key=lambda moment: bool(re.search(_REPORTED, heading(moment))), default=None)

    asked = [m for m in moments if {start, end} & set(m.names)]
    actual = [m for m in moments if m in asked or not re.search(_NOT_WHEN, heading(m))] or moments
    first = pick(start, "start", actual)
    last = pick(end, "end", [moment for moment in actual if moment != first])
    rest = [moment for moment in actual if moment not in (first, last)]
    if len(rest) > (first is None) + (last is None) and None in (first, last):
        names = listed([moment.clock or moment.name for moment in actual])
        raise table.notes.error(
            f"any of {names} may be the start and end. Give --event-start and --event-end."
        )
    if first is None:
        first, last = (rest.pop(0), last) if rest else (last or moments[0], None)
    stops = last and re.search(_HALTS, heading(last)) and not (start or end)
    if last and stops and moments.index(last) < moments.index(first):  # a halt, and then a restart
        first, last = last, first
    if last is None and rest and not re.search(_REPORTED, heading(rest[0])):
        last = rest[0]
    return EventColumns(first, last, last is None and are_periods(first.cells(table.first)))


def _moments(free: FreeColumns, timed: list[str], clocks: list[str]) -> list[TimeColumns]:
    """Each date with its time of day. A time of day that is left over is on the date before it."""
    moments = [with_clock(free, name, timed, clocks) for name in timed]
    if len(clocks) < sum(bool(moment.clock) for moment in moments):  # some dates have none
        place = free.table.columns.index
        nearest = {min(timed, key=lambda name: abs(place(name) + 0.5 - place(clock))) for clock in clocks}
        moments = [each if each.name in nearest else TimeColumns(each.name) for each in moments]
    taken = [moment.clock for moment in moments]
    return moments + [TimeColumns(timed[0], clock) for clock in clocks if timed and clock not in taken]


def _is_text(free: FreeColumns, name: str) -> bool:
    return free.types[name] == pl.String and free.mostly(name, lambda cell: re.search(r"[^\W\d_]{2}", cell))


def _asset(free: FreeColumns, assets: Collection[str]) -> str | None:
    known = set(map(plain_name, assets))
    named = sorted(filter(names_machines, free.keys), key=lambda name: free.keys[name] != "asset")
    for name in (*named, *free.keys):
        if known & set(map(plain_name, free.distinct(name))) and (
            name in named or not free.mostly(name, is_number)
        ):
            return name
    return next(iter(named), None)


def plain_change(text: str) -> str:
    """A journal's word for coming or going, without what it says of acknowledgement."""
    return re.sub(_NOTICED, "", plain_name(text)).strip(" ,/&")


def _holds_changes(free: FreeColumns, name: str) -> bool:
    texts = list(filter(None, map(plain_change, free.distinct(name))))
    comes, goes = ([t for t in texts if re.fullmatch(each, t)] for each in (COMES, GOES))
    coded = all(text.isdecimal() for text in texts) and not re.search("stat|activ|value|on", words(name))
    return bool(comes and goes) and len(comes + goes) == len(texts) and not (coded or "ack" in words(name))


def _label(free: FreeColumns) -> str:
    """By its name, with words before codes; or else the column with the most to say."""
    if exact := free.named(("label",)):
        return exact[0]
    filled = [name for name in free.keys if free.table.sample(name) and not re.search(_NO_LABEL, words(name))]
    texts = [name for name in filled if _is_text(free, name)]

    def length(name: str) -> float:
        cells = free.table.sample(name)
        return sum(len(re.sub(r"[\W\d]", "", cell)) for cell in cells) / len(cells)

    def by_name(names: list[str], patterns: tuple[str, ...]) -> list[str]:
        for pattern in patterns:
            found = [name for name in names if re.search(pattern, words(name))]
            if pattern in ("event", "alarm"):  # an event's type or state does not say which it was
                found = [name for name in found if not re.search("type|class|categ|stat", words(name))]
            if found:
                return [name for name in found if re.fullmatch(pattern, free.keys[name])] or found
        return []

    found = by_name(texts, _LABELS) or texts or by_name(filled, (*_LABELS, "code")) or free.named(_LABELS)
    if not any(map(free.table.sample, free.keys)):
        return ""
    if not found:
        raise free.table.notes.error(
            f"none of {listed(free.table.columns)} names the events. Give --event-label."
        )
    return max(found, key=length) if len(found) > 1 else found[0]
