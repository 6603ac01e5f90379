"""The pictures of a period: the whole fleet over time, and a small one for each asset."""

import math
from dataclasses import fields
from datetime import datetime, time, timedelta
from itertools import groupby
from typing import Any
from zoneinfo import ZoneInfo

import matplotlib as mpl
import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from somwatch.alarms.alarm import PROCESS_KINDS
from somwatch.reports import figures
from somwatch.reports.document import Markup, tag
from somwatch.reports.period.counting import AssetHealth, PeriodReport, TimeSpent, time_until_edges
from somwatch.reports.period.facts import Floats, PeriodFacts

# In the order of TimeSpent's fields, whose names are also their classes in the style sheet.
_STATES = [field.name for field in fields(TimeSpent)]
_LOOKS = (
    ("Abnormal", figures.RED, None),
    ("Drifting", figures.AMBER, None),
    ("Normal", figures.PALE, None),
    ("Stopped", "#aab4be", None),
    ("Not watched", figures.VIOLET, "////"),
    ("Before the first reading", "#cdbce8", "////"),
    ("No longer kept", figures.SAND, "...."),
)
_MOST_BARS, _VISIBLE = 100, 0.001
_SHOWN_SHARE = 0.1  # of a step, from which a state colours it in an asset's strip
_STRIP_ORDER = [_STATES.index(name) for name in ("fault", "drifting", "gaps", "dropped", "before", "stopped")]
_WIDTH, _HEIGHT, _STRIP = 240, 26, 6  # of an asset's picture; the score runs above the strip
_LOWEST, _HIGHEST = 0.1, 10.0  # scores, on a logarithmic scale with the limit in its middle


def fleet_over_time(report: PeriodReport) -> str:
    """The share of the assets in each state, above the alarms that were raised."""
    edges, step = _steps(report.facts)
    seconds = report.time_by_step(edges)
    shares = seconds / np.maximum(seconds.sum(axis=1, keepdims=True), 1e-9)
    days = edges / 86_400
    with mpl.rc_context(figures.STYLE):
        figure, (above, below) = figures.stack([1.5, 0.9])
        floor = np.zeros(len(shares))
        for column, (name, colour, hatch) in zip(shares.T, _LOOKS, strict=True):
            if column.max() > _VISIBLE:
                style: dict[str, Any] = {
                    "facecolor": colour,
                    "hatch": hatch,
                    "edgecolor": "white",
                    "linewidth": 0,
                }
                above.stairs(floor + column, days, baseline=floor, fill=True, label=name, **style)
            floor = floor + column
        above.set(ylim=(0, 1), title="Share of the assets' time")
        above.yaxis.set_major_formatter(PercentFormatter(1))

        starts = np.array([found.start for found in report.raised])
        about_process = np.array([found.kind in PROCESS_KINDS for found in report.raised], bool)
        raised, findings = np.histogram(starts, edges)[0], np.histogram(starts[about_process], edges)[0]
        below.stairs(raised, days, fill=True, color="#c3cbd4")
        below.stairs(findings, days, fill=True, color=figures.INK)
        below.set(xlim=(days[0], days[-1]), ylim=(0, max(1, 1.05 * raised.max())))
        below.set_title(f"Alarms raised each {step}: findings dark, sensor alarms and silences light")
        below.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        figures.label_dates(below, ZoneInfo(report.facts.timezone))
        if shares.max() > _VISIBLE:
            figure.legend(loc="upper right", ncols=len(_LOOKS), frameon=False, borderpad=0)
        return figures.as_svg(figure)


def _steps(facts: PeriodFacts) -> tuple[Floats, str]:
    """Edges on round times of the report's zone, and what a step is called."""
    span_s = facts.until - facts.since
    sizes = {"minute": 60, "ten minutes": 600, "hour": 3600, "six hours": 21_600, "day": 86_400}
    name, size = next(((n, s) for n, s in sizes.items() if span_s <= _MOST_BARS * s), ("week", 7 * 86_400))
    start = datetime.fromtimestamp(facts.since, ZoneInfo(facts.timezone))
    midnight = datetime.combine(start.date(), time(), start.tzinfo)
    counts = range(math.ceil((facts.until - midnight.timestamp()) / size) + 2)
    edges = [(midnight + timedelta(seconds=size * count)).timestamp() for count in counts]
    return np.unique(np.clip(edges, facts.since, facts.until)), name


def asset_over_time(asset: AssetHealth) -> str:
    """Written by hand: a fleet has thousands, and matplotlib takes a tenth of a second for each."""
    if not (past := asset.past):
        return "Its trend went with it"
    scale = _WIDTH / (past.edges[-1] - past.edges[0])
    edges = (past.edges - past.edges[0]) * scale
    seconds = np.diff(time_until_edges(past), axis=0)
    shown = (seconds > _SHOWN_SHARE * np.diff(past.edges)[:, None])[:, _STRIP_ORDER]
    states = np.where(shown.any(axis=1), np.take(_STRIP_ORDER, shown.argmax(axis=1)), _STATES.index("normal"))
    parts, at = [], 0
    for state, run in groupby(states.tolist()):
        left, at = edges[at], at + len(list(run))
        parts.append(_block(_STATES[state], left, edges[at] - left))
    # A short one would be lost in its step.
    marks = {(round((f.start - past.edges[0]) * scale), f.kind) for f in asset.findings if not f.earlier}
    parts += (_block("drifting" if kind == "drift" else "fault", x - 1, 2) for x, kind in sorted(marks))

    room = _HEIGHT - _STRIP - 2
    height = np.log(np.clip(past.score, _LOWEST, _HIGHEST) / _LOWEST) / math.log(_HIGHEST / _LOWEST)
    xs, ys = ((edges[:-1] + edges[1:]) / 2).round().astype(int).tolist(), (1 + room * (1 - height)).round(1)
    line, joined = [], False
    for x, y in zip(xs, ys.tolist(), strict=True):
        if y == y:
            line.append(f"L{x} {y}" if joined else f"M{x} {y}h0")
        joined = y == y
    parts.append(f'<path class="limit" d="M0 {1 + room // 2}H{_WIDTH}"/><path d="{"".join(line)}"/>')
    return Markup(
        f'<svg class="spark" viewBox="0 0 {_WIDTH} {_HEIGHT}" aria-hidden="true">{"".join(parts)}</svg>'
    )


def strip_key() -> Markup:
    keys = zip(_STATES, _LOOKS, strict=True)
    return tag("p", (tag("span", [tag("i", "", state), name]) for state, (name, *_) in keys), "key note")


def _block(state: str, left: float, width: float) -> str:
    return (
        f'<rect class="{state}" x="{left:.1f}" y="{_HEIGHT - _STRIP}" width="{width:.1f}" height="{_STRIP}"/>'
    )
