// The bar that comes up while a period is marked: its ends, and what can be done with it.

import { teachPeriodButtons } from "../alarms/teach.js";
import { periodBaselineButton } from "../baselines/actions.js";
import { el } from "../page/dom.js";
import { localTime, spanFields } from "./period.js";
import { seconds } from "./series.js";

/** `faults()` gives the names that the asset's model knows. */
export function markingBar(asset, timeline, view, faults) {
  const fields = spanFields([0, 1]);
  const inputs = fields.map((field) => field.control);
  const marked = () => timeline.marked;
  const finish = () => timeline.change({ marking: false, marked: null });
  const hint = el("p.quiet", "Drag across a chart, use Shift with the arrow keys, or type the times.");
  const actions = el(
    "fieldset.buttons",
    teachPeriodButtons(asset, marked, faults),
    periodBaselineButton(asset, marked, finish),
    el("button", { onclick: () => view.show(marked()) }, "Zoom to it"),
  );
  const close = el("button.plain", { onclick: finish }, "Cancel");
  const node = el(
    "section.marking-bar",
    { hidden: true, "aria-label": "Marked period" },
    hint,
    fields,
    actions,
    close,
  );
  let drawn;

  node.addEventListener("input", () => {
    const [from, to] = inputs.map(({ value }) => seconds(value));
    drawn = from < to ? [from, to] : null; // what is being typed is not written over
    timeline.change({ marked: drawn });
  });
  node.addEventListener("keydown", ({ key }) => key === "Escape" && finish());

  timeline.listen(() => {
    const opened = node.hidden && timeline.marking;
    node.hidden = !timeline.marking;
    actions.disabled = !marked();
    if (drawn === marked() && !opened) return;
    drawn = marked();
    const [from, to] = drawn ?? timeline.span;
    [inputs[0].value, inputs[1].value] = [Math.floor(from), Math.ceil(to)].map(localTime);
    inputs[1].setCustomValidity("");
  });
  return node;
}
