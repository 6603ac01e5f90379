// The controls above an asset's trend: its range, pausing, marking and export.

import { ask, attempt } from "../page/dialog.js";
import { el, setAttribute, setText } from "../page/dom.js";
import { switcher } from "../page/parts.js";
import { RANGES, spanFields } from "./period.js";
import { seconds } from "./series.js";

/** `choose()` is called before another range or period is chosen outright. `draw()` follows any change. */
export function trendToolbar(period, timeline, { choose, pause, save, focus }) {
  const ranges = switcher("Range", RANGES, null, (name) => {
    choose();
    move(() => period.choose(name));
  });
  const custom = el("button", { onclick: askForPeriod }, "From, to…");
  const pausing = el("button.pausing", { onclick: () => (period.fixed() ? move(period.reset) : pause()) });
  const state = el("span.quiet", { role: "status" });
  const mark = el("button", { onclick: toggleMarking }, "Mark a period");
  const exporting = el("button", { onclick: () => attempt(save) }, "Export CSV");

  function move(change) {
    timeline.change({ marking: false, marked: null, pinned: null });
    change();
  }

  function toggleMarking() {
    timeline.change({ marking: !timeline.marking, marked: null });
    if (timeline.marking) focus();
  }

  function askForPeriod() {
    function submit({ since, until }) {
      choose();
      move(() => period.fix([since, until].map(seconds)));
    }
    const fields = spanFields(period.fixed() ?? timeline.span);
    ask({ title: "Show a period", confirm: "Show", fields, submit });
  }

  function draw() {
    const fixed = Boolean(period.fixed());
    ranges.press(fixed ? null : period.range().name);
    setText(pausing, fixed ? "Resume" : "Pause");
    pausing.classList.toggle("primary", fixed);
    setText(state, fixed ? "The charts and the map stand still." : "");
    setAttribute(mark, "aria-pressed", String(timeline.marking));
    mark.disabled = exporting.disabled = !timeline.span;
    custom.disabled = pausing.disabled = !timeline.span && !fixed;
  }

  timeline.listen(draw);
  const node = el("div.trend-tools", ranges.node, custom, pausing, state, el("div.tools", mark, exporting));
  return { node, draw };
}
