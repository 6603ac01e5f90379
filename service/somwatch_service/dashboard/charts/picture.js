// One asset over a period: its path on the map, and the charts beside it, with one cursor for all.

import { mapPanel } from "../map/panel.js";
import { mapReplay } from "../map/replay.js";
import { el, setText } from "../page/dom.js";
import { moment } from "../page/format.js";
import { icon } from "../page/icons.js";
import { allFigures, sensorKey, withForecast } from "./figures.js";
import { followGestures, KEYS } from "./gestures.js";
import { markViews } from "./marks.js";
import { panned, spanText, zoomed } from "./period.js";
import { newTimeline } from "./timeline.js";

/** `period` is a `chosenPeriod`, which zooming changes. `picker` chooses a sensor, and `note` goes below. */
export function chartsAndMap(page, period, picker, note) {
  const timeline = newTimeline();
  const map = mapPanel(page, true);
  const replay = mapReplay(page, timeline, map, load);
  const [figures, marks] = [allFigures(page, timeline), markViews(timeline)];
  const [when, spoken] = [el("span.when"), el("p.spoken", { role: "status" })];
  let shown; // the arguments of the last `show`

  const view = {
    show: (span) => period.fix(zoomed(span, 1, span[0], shown.bounds)),
    zoom(factor, about) {
      const { span } = timeline;
      period.fix(zoomed(span, factor, Math.min(about ?? (span[0] + span[1]) / 2, span[1]), shown.bounds));
    },
    pan: (share) => period.fix(panned(timeline.span, share, shown.bounds)),
    reset: period.reset,
  };
  const tool = (name, label, onclick) =>
    el("button.plain", { "aria-label": label, title: label, onclick }, icon(name));
  const reset = el("button.plain", { onclick: view.reset }, "Reset zoom");
  const zoom = el(
    "div.zoom",
    reset,
    tool("earlier", "Earlier", () => view.pan(-0.5)),
    tool("zoom_out", "Zoom out", () => view.zoom(2, timeline.cursor())),
    tool("zoom_in", "Zoom in", () => view.zoom(0.5, timeline.cursor())),
    tool("later", "Later", () => view.pan(0.5)),
  );
  const plots = el(
    "div.plots",
    { tabindex: 0, role: "application", "aria-label": `Charts. ${KEYS}` },
    marks.strip,
    figures.health,
    el("header", el("h2", "Sensors"), sensorKey(), picker),
    figures.sensors,
  );
  const footer = el("footer", marks.list, el("p.chart-note", note));
  const charts = el("section.panel.chart-panel", el("header", when, zoom), plots, footer, spoken);
  const noMap = el(
    "p.quiet",
    "The version that judged these readings is no longer stored, so there is no map.",
  );
  const node = el("div.picture.over-time", map.node, noMap, charts);
  map.node.append(replay.node);
  followGestures(plots, timeline, view);
  timeline.listen(drawCursor);
  plots.addEventListener("keyup", () => {
    const readouts = [...plots.querySelectorAll("figure:not([hidden]) :is(h3, .readout)")];
    setText(spoken, [when, ...readouts].map((node) => node.textContent).join(". "));
  });

  // A finger cannot leave the charts as a mouse does, so a touch elsewhere takes the cursor away.
  const release = ({ target }) => node.contains(target) || timeline.change({ pinned: null });
  addEventListener("pointerdown", release, { signal: page.signal });

  function focus() {
    plots.focus({ preventScroll: true });
    charts.scrollIntoView({ block: "nearest" });
  }

  function drawCursor() {
    const { series, span, dragged, marked, marking, rows } = timeline;
    const [time, row] = [timeline.cursor(), timeline.row()];
    const [band, half] = [dragged ?? marked, series.step / 2];
    const set = (name, at) => plots.style.setProperty(name, at == null ? "-10%" : timeline.across(at));
    set("--cursor", time === null || row === null ? time : timeline.timeOf(row));
    set("--from", band?.[0]);
    set("--to", band?.[1]);
    plots.classList.toggle("marking", marking);
    figures.point(row);
    if (dragged || time === null)
      setText(when, (rows.length ? "" : "No readings from ") + spanText(dragged ?? span));
    else if (row !== null && half) setText(when, spanText([series.t[row] - half, series.t[row] + half]));
    else setText(when, moment(row === null ? time : series.t[row]));
  }

  /**
   * Draw `series` over `span`. Zooming stays within `bounds`. `model` is what `load` gave, or null.
   * `status` has the `condition`, `fault`, `blame` and any forecasting `verdict` at the series's end.
   * `marks` are the trend route's, and `alarmed` is a span to shade.
   */
  function show(content) {
    shown = content;
    const { series, span, model, status, alarmed } = content;
    [map.node.hidden, noMap.hidden, reset.hidden] = [
      !model,
      Boolean(model),
      !period.fixed() || content.paused,
    ];
    plots.classList.toggle("banded", series.step > 0);
    replay.prepare(series, model, status);
    timeline.move({ series, span, axis: withForecast(span, status.verdict) });
    const washes = [...marks.show(content.marks ?? []), ...(alarmed ? [[alarmed, "alarm-wash"]] : [])];
    const gutter = figures.draw({ ...status, drifts: model?.faults.length !== 0 }, washes, () => show(shown));
    charts.style.setProperty("--gutter", `${gutter}px`);
    timeline.change({});
  }

  // Readings outlive the version that judged them, and only the map needs it.
  async function load(reference) {
    try {
      return reference ? await map.fetch(reference) : null;
    } catch (error) {
      if (error.status !== 404) throw error;
      return null;
    }
  }

  return { node, timeline, view, load, show, focus };
}
