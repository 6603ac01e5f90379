// What happened in the period on show: alarms, stops, baselines and changes of model.

import { path } from "../page/api.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { count, moment } from "../page/format.js";
import { spanText } from "./period.js";
import { seconds } from "./series.js";

// `lasts` says that a mark with no end still stands. `wash` shades the charts while it lasts.
const KINDS = {
  alarm: { noun: "alarm", lasts: true, wash: "alarm-wash" },
  stop: { noun: "stop", lasts: true, wash: "stop-wash" },
  baseline: { noun: "baseline mark", wash: "baseline-wash" },
  model: { noun: "model change" },
};

/** Gives a `strip` for above the charts and a `list` for below. `show(marks)` gives the washes. */
export function markViews(timeline) {
  const [strip, summary, items] = [el("div.marks", { "aria-hidden": "true" }), el("summary"), el("ul")];
  const list = el("details.mark-list", summary, items);
  const drawItems = whenChanged(items, (marks) => marks.map(item));
  // A bar keeps its node while it slides, so that a click on it is not lost.
  const drawBars = whenChanged(strip, (marks) => marks.map(bar));

  function show(all) {
    const [from, to] = timeline.span;
    const spanOf = (mark) => {
      const start = seconds(mark.start);
      return [start, mark.end ? seconds(mark.end) : isMoment(mark) ? start : to];
    };
    const marks = all.filter((mark) => spanOf(mark)[0] <= to && spanOf(mark)[1] >= from);
    drawBars(marks);
    marks.forEach((mark, index) => {
      const [start, end] = spanOf(mark).map(timeline.across);
      Object.assign(strip.children[index].style, { left: start, width: `calc(${end} - ${start})` });
    });
    const tally = [...Map.groupBy(marks, ({ kind }) => kind)];
    setText(summary, tally.map(([kind, { length }]) => count(length, KINDS[kind].noun)).join(", "));
    list.hidden = !marks.length;
    drawItems(marks);
    return marks.map((mark) => [spanOf(mark), isMoment(mark) ? "faint" : KINDS[mark.kind].wash]);
  }
  return { strip, list, show };
}

const isMoment = ({ kind, end }) => !end && !KINDS[kind].lasts;

function when(mark) {
  if (mark.end) return spanText([mark.start, mark.end].map(seconds));
  return isMoment(mark) ? moment(mark.start) : `Since ${moment(mark.start)}`;
}

const linkTo = ({ alarm }) => alarm && path`#/alarms/${alarm}`;

// The list has the same links for the keyboard and for screen readers.
function bar(mark) {
  const title = `${mark.label}\n${when(mark)}`;
  return el("a", {
    "data-kind": mark.kind,
    "data-moment": isMoment(mark),
    href: linkTo(mark),
    tabindex: mark.alarm && -1,
    title,
  });
}

function item(mark) {
  const label = mark.alarm ? el("a", { href: linkTo(mark) }, mark.label) : el("span", mark.label);
  return el("li", el("i", { "data-kind": mark.kind }), label, el("span.quiet", when(mark)));
}
