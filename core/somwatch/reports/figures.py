"""The pictures of a backtest report, as SVG. Their size does not grow with the number of readings."""

import io
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import matplotlib as mpl
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from numpy.typing import NDArray

from somwatch.alarms import Blame
from somwatch.detection.verdicts import Condition
from somwatch.recordings.recording import NORMAL
from somwatch.reports.episodes import covering, spans
from somwatch.reports.results import Backtest, Excerpt, Trace
from somwatch.som import plots

Floats = NDArray[np.float64]

INK, GREY, PALE = "#1f2933", "#7b8794", "#dbe7f3"
RED, AMBER, BLUE, VIOLET, SAND = "#c62828", "#e8a100", "#2b6cb0", "#7b5ea7", "#d8d2c2"
_ALARM = Condition.FAULT | Condition.UNKNOWN
_WIDTH = 9.6  # inches
_COLUMNS = 600  # about one per point of a plot's width
# Tick labels by years, months, days, hours, minutes and seconds; then where a larger unit begins.
_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_FIRST_TICKS = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
_dates: Any = dates  # matplotlib has no type hints for this module
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "somwatch",  # so that the same backtest gives the same file
    "text.parse_math": False,  # a $ in a sensor's name is text
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
}


class _TimeAxis:
    """Some rows of a trace along a horizontal axis: by time, or by number if times are absent or jumbled."""

    def __init__(self, trace: Trace, rows: slice, timezone: str) -> None:
        self.rows, self.zone = rows, ZoneInfo(timezone)
        times = None if trace.times is None else trace.times[rows]
        steps = np.empty(0) if times is None else np.diff(times)
        self.timed = bool((steps >= 0).all() and steps.any())
        numbers = np.arange(1.0, len(trace.score) + 1)[rows]
        self.x: Floats = times / 86_400 if self.timed and times is not None else numbers
        self.step = float(np.median(steps[steps > 0])) / 86_400 if self.timed else 1.0
        self.column = (self.x[-1] + self.step - self.x[0]) / _COLUMNS
        self.firsts = np.flatnonzero(np.diff((self.x - self.x[0]) // self.column, prepend=-1))

    def line(self, axes: Axes, values: Floats, **style: Any) -> None:
        """Plot each column's lowest and highest value, so that no spike is lost, and leave gaps empty."""
        x = self.x[self.firsts]
        y = np.column_stack([np.fmin.reduceat(values, self.firsts), np.fmax.reduceat(values, self.firsts)])
        gaps = 2 * (np.flatnonzero(np.diff(x) > 10 * max(self.step, self.column)) + 1)
        axes.plot(np.insert(x.repeat(2), gaps, np.nan), np.insert(y.ravel(), gaps, np.nan), **style)

    def bars(self, active: NDArray[np.bool_]) -> list[tuple[float, float]]:
        """The start and width of each stretch in which a condition on the trace's rows holds."""
        lasts = np.append(self.firsts[1:], len(self.x)) - 1
        stretches = spans(np.logical_or.reduceat(active[self.rows], self.firsts))
        ends = [(self.x[self.firsts[part.start]], self.x[lasts[part.stop - 1]]) for part in stretches]
        return [(start, max(end - start + self.step, self.column)) for start, end in ends]

    def label(self, axes: Axes) -> None:
        axes.set_xlim(self.x[0], self.x[-1] + self.step)
        if self.timed:
            label_dates(axes, self.zone)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set_xlabel("Reading")


def label_dates(axes: Axes, zone: ZoneInfo) -> None:
    """For an axis in days since the epoch."""
    locator = _dates.AutoDateLocator(zone, minticks=4, maxticks=13)
    formats = {"formats": _TICKS, "zero_formats": _FIRST_TICKS, "show_offset": False}
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(_dates.ConciseDateFormatter(locator, zone, **formats))


def timeline(trace: Trace, timezone: str) -> str:
    """The score over a whole recording, above lanes of events and alarms."""
    axis = _TimeAxis(trace, slice(None), timezone)
    with mpl.rc_context(STYLE):
        figure, (above, below) = stack([1.9, 1.0])
        _draw_score(above, axis, trace)
        _draw_lanes(below, axis, trace)
        _finish(figure, axis, trace, [])
        return as_svg(figure)


def episode(excerpt: Excerpt, blamed: Sequence[Blame], timezone: str) -> str:
    """The blamed sensors against their expected values, then the score and the alarms."""
    trace = excerpt.trace
    axis = _TimeAxis(trace, excerpt.rows, timezone)
    with mpl.rc_context(STYLE):
        figure, panels = stack([0.9] * len(blamed) + [0.9, 0.8])
        for column, (sensor, axes) in enumerate(zip(blamed, panels, strict=False)):
            axis.line(axes, excerpt.expected[:, column], color=BLUE, linewidth=1.1, linestyle="--")
            axis.line(axes, excerpt.actual[:, column], color=INK, linewidth=1.1)
            axes.set_title(f"{sensor.sensor} ({sensor.unit})" if sensor.unit else sensor.sensor)
            axes.yaxis.set_major_locator(MaxNLocator(3))
        _draw_score(panels[-2], axis, trace)
        _draw_lanes(panels[-1], axis, trace)
        keys = [
            Line2D([], [], color=INK, label="Actual"),
            Line2D([], [], color=BLUE, linestyle="--", label="Expected"),
        ]
        _finish(figure, axis, trace, keys if blamed else [])
        return as_svg(figure)


def landings(result: Backtest) -> str:
    """The map's regions, and the units on which the readings landed during events and outside them."""
    som = result.model.map
    hits = np.zeros((2, som.lattice.size))
    for trace in result.traces:
        matched = trace.bmu >= 0
        np.add.at(hits, (covering(trace.events, len(matched))[matched].astype(int), trace.bmu[matched]), 1)
    regions = result.model.unit_labels
    if not result.model.faults:
        regions = tuple(f"normal, mode {cluster:2}" for cluster in result.model.unit_clusters)
    points = plots.centres(som.lattice)
    cell = 210 / (np.ptp(points, axis=0).max() + 1)  # a little under a cell's width, in points
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(_WIDTH, 4))
        figure.subplots_adjust(left=0, right=0.78, top=0.92, bottom=0.02, wspace=0.05)
        panels = figure.subplots(1, 2 if result.events else 1, squeeze=False)[0]
        for axes, counts, title in zip(panels, hits, ("Outside events", "During events"), strict=False):
            plots.plot_regions(som, regions, axes, grey=NORMAL)
            areas = cell**2 * (0.04 + 0.96 * counts / max(counts.max(), 1))
            axes.scatter(*points[counts > 0].T, s=areas[counts > 0], color=INK, linewidths=0)
            axes.set_title(title if result.events else "All readings")
            if axes is not panels[-1]:
                axes.get_legend().remove()
        return as_svg(figure)


def stack(heights: list[float]) -> tuple[Figure, list[Axes]]:
    """Panels of these heights in inches. Margins are fixed, since automatic layout draws twice."""
    top, gap, bottom = 0.55, 0.32, 0.45
    total = top + sum(heights) + gap * (len(heights) - 1) + bottom
    figure = Figure(figsize=(_WIDTH, total))
    margins = {"left": 0.11, "right": 0.97, "top": 1 - top / total, "bottom": bottom / total}
    grid = {**margins, "hspace": gap / np.mean(heights), "height_ratios": heights}
    return figure, list(figure.subplots(len(heights), sharex=True, gridspec_kw=grid))


def _draw_score(axes: Axes, axis: _TimeAxis, trace: Trace) -> None:
    score = np.clip(trace.score[axis.rows], 0.1, 1e6)
    axes.set_yscale("log")
    axes.set_ylim(0.09, 1.5 * np.fmax.reduce(score, initial=7))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    axes.yaxis.set_minor_locator(NullLocator())
    axis.line(axes, score, color=INK, linewidth=0.9)
    axes.axhline(1, color=RED, linewidth=0.9, linestyle=":")
    axes.set_title("Distance from normal (the dotted line is the limit)")


def _draw_lanes(axes: Axes, axis: _TimeAxis, trace: Trace) -> None:
    def holds(condition: Condition) -> NDArray[np.bool_]:
        return np.asarray(trace.conditions & int(condition) != 0)

    # A warning's bar is thinner than an alarm's, so that they differ in more than colour.
    for lane, active, colour, height in (
        (0, trace.unfamiliar, SAND, 1),
        (0, holds(Condition.DRIFT), AMBER, 0.35),
        (0, holds(_ALARM), RED, 0.7),
        (1, holds(Condition.SENSOR), VIOLET, 0.7),
        (2, trace.baseline_alarm, GREY, 0.7),
    ):
        axes.broken_barh(axis.bars(active), (lane - height / 2, height), color=colour, linewidth=0)
    axes.set_ylim(2.6, -0.6)
    axes.set_yticks(range(3), ["somwatch", "Sensor alarms", "PCA baseline"])
    axes.tick_params(axis="y", length=0)
    axes.set_title("Alarms")


def _finish(figure: Figure, axis: _TimeAxis, trace: Trace, keys: list[Line2D]) -> None:
    """Shade the logged events behind every panel, and add the legend and the times."""
    bars = axis.bars(covering(trace.events, len(trace.score)))
    for axes in figure.axes:
        axes.broken_barh(
            bars, (0, 1), transform=axes.get_xaxis_transform(), color=PALE, linewidth=0, zorder=0
        )
    axis.label(figure.axes[-1])
    conditions = int(np.bitwise_or.reduce(trace.conditions[axis.rows]))
    marks = (
        (PALE, "Logged event", bars),
        (SAND, "Unfamiliar conditions", trace.unfamiliar[axis.rows].any()),
        (AMBER, "Drift warning", conditions & Condition.DRIFT),
        (RED, "Fault alarm", conditions & _ALARM),
    )
    patches = [Patch(color=colour, label=name) for colour, name, shown in marks if shown]
    figure.legend(handles=[*keys, *patches], loc="upper right", ncols=6, frameon=False, borderpad=0)


def as_svg(figure: Figure) -> str:
    drawn = io.StringIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    return drawn.getvalue()
