// One chart under its title, with a readout of the row at the cursor.

import { el, setAttribute, setText } from "../page/dom.js";
import { arrowhead, edge, paint, timeChart, wash } from "./chart.js";
import { extent, tameExtent } from "./scale.js";
import { toEdges, withGaps } from "./series.js";

const ONE_LINE = 48; // characters on a phone. A readout that has once been longer keeps room for two lines

/**
 * `series` are drawn over a band from minimum to maximum. `axisFor([low, high])` gives the vertical axis,
 * as `linearAxis` does. `tame` is a range in which no value counts as wild.
 *
 * `set(content)` gives the axis's labels, and `draw(gutter)` follows, once the widest of all is known.
 */
export function figure(page, timeline, title, { series, bands = [], axisFor, tame, y, ...options }) {
  const [heading, readout] = [el("h3", title), el("span.readout")];
  const offScale = el("button.off-scale", { hidden: true, onclick: rescale });
  let [content, wild, width, whole] = [null, [], 0, false];
  let axis = axisFor([0, 1]);

  const chart = timeChart(page, {
    label: `${title} over time`,
    series: [edge(), edge(), ...series],
    bands: [{ series: [2, 1], fill: paint("band") }, ...bands],
    x: { range: () => timeline.axis ?? [0, 1] },
    y: { ...y, range: () => axis.range },
    yAxis: {
      size: () => width,
      space: 1,
      splits: () => axis.ticks,
      filter: (_, ticks) => ticks,
      values: () => axis.labels,
    },
    under: (plot) => content?.washes.forEach(([span, name]) => wash(plot, span, name)),
    over: (plot) => whole || wild.forEach(({ time, upward }) => arrowhead(plot, time, upward)),
    ...options,
  });

  function rescale() {
    whole = !whole;
    content.redraw();
  }

  /**
   * `values` has `mean`, and may have `min` and `max`. `others` are lines to draw before it, and
   * `extend(columns)` may add to them all. `describe(row)` and `format(value)` give text. `washes` are
   * `[span, colour]` to shade, and `redraw()` sets every chart again.
   */
  function set(next) {
    content = next;
    const { values, others = [], format } = content;
    const { rows, series: shown } = timeline;
    const own = [values.min, values.max, values.mean].filter(Boolean);
    const lines = [...own, ...others].map((line) => rows.map((row) => line[row]));
    const fitted = tameExtent(lines, tame);
    const [low, high] = fitted ?? [0, 1];
    wild = own.flatMap((line) => {
      const beyond = rows.filter((row) => line[row] != null && (line[row] < low || line[row] > high));
      return beyond.map((row) => ({
        time: timeline.timeOf(row),
        value: line[row],
        upward: line[row] > high,
      }));
    });
    const farthest = wild.sort((a, b) => Math.abs(b.value - low) - Math.abs(a.value - low))[0];
    whole &&= Boolean(farthest);
    offScale.hidden = !farthest;
    if (farthest) setText(offScale, whole ? "Fit the rest" : `Off scale: ${format(farthest.value)}`);
    setAttribute(offScale, "title", !whole && "Widen the scale to show it");
    axis = axisFor(whole ? extent(lines) : [low, high]);
    if (!fitted && !tame) axis = { ...axis, ticks: [], labels: [] };

    // A canvas cannot draw a line to a point that is absurdly far away.
    const reach = 100 * (axis.range[1] - axis.range[0]);
    const near = (value) => value && Math.min(Math.max(value, axis.range[0] - reach), axis.range[1] + reach);
    const none = shown.t.map(() => null);
    const drawn = [values.min ?? none, values.max ?? none, ...others, values.mean].map((line) =>
      line.map(near),
    );
    content.columns = toEdges(withGaps(shown, drawn), shown, timeline.span);
    return axis.labels;
  }

  function draw(gutter) {
    width = gutter;
    chart.set(content.extend?.(content.columns) ?? content.columns);
  }

  function point(row) {
    setText(readout, row === null ? "no data" : content.describe(row));
    if (readout.textContent.length > ONE_LINE) readout.classList.add("long");
  }

  const node = el("figure", el("figcaption", el("div", heading, offScale), readout), chart.node);
  return { node, heading, set, draw, point, destroy: chart.destroy };
}
