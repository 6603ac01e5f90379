// A uPlot chart over time that follows its container's size and the theme.

import { el } from "../page/dom.js";
import { colour } from "../page/theme.js";
import uPlot from "../vendor/uplot/uPlot.esm.js";

const FONT = "11px Inter, system-ui, sans-serif";
const DAY_S = 86400;

// By the least step between ticks, in seconds: the form of their labels, on a 24-hour clock.
const TIME_LABELS = [
  [28 * DAY_S, "{MMM} {YYYY}"],
  [DAY_S, "{D} {MMM}"],
  [6 * 3600, "{WWW} {HH}:{mm}"],
  [60, "{HH}:{mm}"],
  [1, "{HH}:{mm}:{ss}"],
  [0.001, "{mm}:{ss}.{fff}"],
].map(([step, form]) => [step, form, null, null, null, null, null, null, 1]);

export const paint = (name) => () => colour(name);

export const trace = (name, more) => ({ stroke: paint(name), width: 1.5, points: { show: false }, ...more });

export const bars = (name) =>
  trace(name, { fill: paint(name), width: 0, paths: uPlot.paths.bars({ size: [0.8, 28, 1] }) });

/**
 * Give `{node, set(columns, alarmedSince), destroy}`. The chart is shaded from that time on, if one is given.
 *
 * `level` is `{value, label}` for a dashed line across the chart. `onPoint(index)` hears which reading the
 * pointer is on, or null. `x`, `y` and `yAxis` are added to uPlot's options of the same meaning.
 * Without `timed` there is no time axis, for a chart that shares the one below it.
 */
export function timeChart(page, { label, series, bands, level, x, y, yAxis, onPoint, timed = true }) {
  const node = el(timed ? "div.chart.timed" : "div.chart", { role: "img", "aria-label": label });
  let since;
  const axis = { font: FONT, stroke: paint("quiet"), ticks: { show: false }, gap: 4 };
  const options = {
    width: 300,
    height: 100,
    padding: [8, 16, timed ? 0 : 6, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: "readings" } },
    scales: { x: { ...x }, y: { ...y } },
    series: [{}, ...series],
    bands,
    axes: [
      { ...axis, show: timed, size: 22, space: 72, grid: { show: false }, values: TIME_LABELS },
      {
        ...axis,
        size: 50,
        space: 16,
        grid: { stroke: paint("grid"), width: 1 },
        values: (_, ticks) =>
          ticks.map((tick) =>
            tick == null ? "" : tick.toLocaleString("en", { maximumSignificantDigits: 6 }),
          ),
        ...yAxis,
      },
    ],
    hooks: {
      drawClear: [() => since != null && washFrom(plot, since)],
      draw: [() => level && drawLevel(plot, level)],
      setCursor: [() => onPoint?.(plot.cursor.idx)],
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

  function set(columns, alarmedSince) {
    since = alarmedSince;
    plot.setData(columns);
  }

  return { node, destroy, set };
}

function washFrom(plot, time) {
  const { ctx, bbox } = plot;
  const left = Math.max(plot.valToPos(time, "x", true), bbox.left);
  ctx.save();
  ctx.fillStyle = colour("hover");
  ctx.fillRect(left, bbox.top, bbox.left + bbox.width - left, bbox.height);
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
