// How a candidate model does on the known events, beside the active one.

import { el } from "../page/dom.js";
import { capital, moment, number, words } from "../page/format.js";
import { facts, table } from "../page/parts.js";
import { badge } from "../page/states.js";

const CHANGES = { worse: ["fault", "Worse"], better: ["normal", "Better"] };

export function comparisonReport({ summary, events, new_faults: gained, lost_faults: lost }) {
  const changed = events.filter(({ change }) => change !== "same");
  const same = events.filter(({ change }) => change === "same");
  return [
    el("p.sentence", summary),
    facts([
      ["Newly known", gained.map(words).join(", ")],
      ["No longer known", lost.map(words).join(", ")],
    ]),
    changed.length > 0 && eventTable(changed),
    same.length > 0 && el("details", el("summary", `Unchanged events (${same.length})`), eventTable(same)),
  ];
}

function eventTable(events) {
  const outcome = ({ named, right }) => `${capital(words(named))} (${right ? "right" : "wrong"})`;
  const row = ({ label, start, source, rows, current, candidate, change }) => [
    capital(words(label)),
    start == null ? source : moment(start),
    number(rows),
    outcome(current),
    outcome(candidate),
    CHANGES[change] ? badge(...CHANGES[change]) : "Same",
  ];
  return table(
    ["Known event", "From", "Readings", "Active says", "This one says", "Change"],
    events.map(row),
  );
}
