// A uPlot chart over time that follows its container's size and the theme.

import { el } from "../page/dom.js";
import { colour } from "../page/theme.js";
import uPlot from "../vendor/uplot/uPlot.esm.js";
import { tickLabels } from "./scale.js";

const FONT = "11px Inter, system-ui, sans-serif";
const DAY_S = 86400;
const RIGHT_PX = 16; // beside the plot
const ruler = Object.assign(el("canvas").getContext("2d"), { font: FONT });

// By the least step between ticks, in seconds: the form of their labels, on a 24-hour clock.
const TIME_LABELS = [
  [28 * DAY_S, "{MMM} {YYYY}"],
  [DAY_S, "{D} {MMM}"],
  [60, "{HH}:{mm}"],
  [1, "{HH}:{mm}:{ss}"],
  [0, "{mm}:{ss}.{fff}"],
].map(([step, form]) => [step, uPlot.fmtDate(form)]);
const dayLabel = uPlot.fmtDate("{D} {MMM}");

function timeLabels(plot, ticks, axis, space, step) {
  const [, label] = TIME_LABELS.find(([least]) => step >= least);
  return ticks.map((tick) => {
    const date = new Date(1000 * tick);
    const text = (step < DAY_S && date.toTimeString().startsWith("00:00:00") ? dayLabel : label)(date);
    const room = RIGHT_PX + (space * (plot.scales.x.max - tick)) / step;
    return ruler.measureText(text).width / 2 <= room ? text : null; // or the edge would cut it
  });
}

export const paint = (name) => () => colour(name);

/** A line. A value with a gap on both sides would have no line, so it gets a dot. */
export function trace(name, more) {
  const alone = (values) => (row) =>
    values[row] != null && values[row - 1] == null && values[row + 1] == null;
  const filter = ({ data }, series) => [...data[series].keys()].filter(alone(data[series]));
  const points = { show: false, filter, size: 4, width: 0, fill: paint(name) };
  return { stroke: paint(name), width: 1.5, points, ...more };
}

/** A series that only bounds a band. */
export const edge = () => ({ width: 0, stroke: "transparent", points: { show: false } });

export const bars = (name) => ({
  ...edge(),
  fill: paint(name),
  paths: uPlot.paths.bars({ size: [0.8, 28, 1] }),
});

/** The width in pixels of an axis that shows these labels whole. */
export function axisWidth(labels) {
  // The spare tenth is for a font that has yet to load.
  return Math.ceil(Math.max(26, ...labels.map((label) => 1.1 * ruler.measureText(label).width))) + 6;
}

/**
 * Give `{node, set(columns), destroy}`.
 *
 * `level` is `{value, label}` for a dashed line across the chart. `onPoint(index)` hears which value the
 * pointer is on, or null. `x`, `y` and `yAxis` are added to uPlot's options of the same meaning.
 * `under(plot)` and `over(plot)` draw behind and in front of the lines.
 * Without `timed` there is no time axis, for a chart that shares the one below it.
 */
export function timeChart(page, settings) {
  const { label, series, bands, level, x, y, yAxis, onPoint, under, over, timed = true } = settings;
  const node = el(timed ? "div.chart.timed" : "div.chart", { role: "img", "aria-label": label });
  const axis = { font: FONT, stroke: paint("quiet"), ticks: { show: false }, gap: 4 };
  const options = {
    width: 300,
    height: 100,
    padding: [8, RIGHT_PX, timed ? 0 : 6, 0],
    legend: { show: false },
    cursor: { show: Boolean(onPoint), y: false, drag: { x: false }, points: { show: false } },
    scales: { x: { ...x }, y: { ...y } },
    series: [{}, ...series],
    bands,
    axes: [
      { ...axis, show: timed, size: 22, space: 64, grid: { show: false }, values: timeLabels },
      {
        ...axis,
        size: (_, labels) => axisWidth(labels ?? []),
        space: 16,
        grid: { stroke: paint("grid"), width: 1 },
        values: (_, ticks) => tickLabels(ticks),
        ...yAxis,
      },
    ],
    hooks: {
      drawClear: [(plot) => under?.(plot)],
      draw: [(plot) => level && drawLevel(plot, level), (plot) => over?.(plot)],
      setCursor: [(plot) => onPoint?.(plot.cursor.idx)],
    },
  };
  const plot = new uPlot(options, [[], ...series.map(() => [])], node);
  const sizes = new ResizeObserver(([{ contentRect: box }]) => box.width && plot.setSize(box));
  const redraw = () => plot.redraw(false, true);
  sizes.observe(node);
  addEventListener("themechange", redraw);
  page.signal.addEventListener("abort", destroy);

  function destroy() {
    page.signal.removeEventListener("abort", destroy);
    removeEventListener("themechange", redraw);
    sizes.disconnect();
    plot.destroy();
  }

  function set(columns) {
    plot.setData(columns);
    redraw(); // the axes may differ even if the scales do not
  }

  return { node, destroy, set };
}

/** Shade the chart between two times, by at least a line's width. */
export function wash(plot, [from, to], name) {
  const { ctx, bbox } = plot;
  const [left, right] = [from, to].map((time) => plot.valToPos(time, "x", true));
  if (right < bbox.left || left > bbox.left + bbox.width) return;
  const [start, end] = [Math.max(left, bbox.left), Math.min(right, bbox.left + bbox.width)];
  ctx.save();
  ctx.fillStyle = colour(name);
  ctx.fillRect(start, bbox.top, Math.max(end - start, uPlot.pxRatio), bbox.height);
  ctx.restore();
}

/** An arrowhead at the top or bottom edge, where a value has left the scale. */
export function arrowhead(plot, time, upward) {
  const { ctx, bbox } = plot;
  const [x, size] = [plot.valToPos(time, "x", true), 4 * uPlot.pxRatio];
  const [y, tip] = upward ? [bbox.top, -1.5 * size] : [bbox.top + bbox.height, 1.5 * size];
  ctx.save();
  ctx.fillStyle = colour("ink");
  ctx.fill(new Path2D(`M${x - size} ${y}h${2 * size}l${-size} ${tip}z`));
  ctx.restore();
}

function drawLevel(plot, { value, label }) {
  const { ctx, bbox } = plot;
  const [y, scale] = [Math.round(plot.valToPos(value, "y", true)), uPlot.pxRatio];
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour("quiet");
  ctx.lineWidth = scale;
  ctx.setLineDash([4 * scale, 3 * scale]);
  ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
  ctx.font = FONT.replace("11", 11 * scale);
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  ctx.fillText(label, bbox.left + 4 * scale, y - 2 * scale);
  ctx.restore();
}
