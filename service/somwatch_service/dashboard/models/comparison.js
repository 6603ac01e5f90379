// How a candidate model does beside the active one: on known events, growing faults, and each sensor.

import { el } from "../page/dom.js";
import { capital, moment, number, percent, quantity, words } from "../page/format.js";
import { facts, table } from "../page/parts.js";
import { badge } from "../page/states.js";

const CHANGES = { worse: ["fault", "Worse"], better: ["normal", "Better"] };

const mark = (change) => (CHANGES[change] ? badge(...CHANGES[change]) : "Same");

export function comparisonReport(comparison) {
  const { summary, losses, new_faults: gained, lost_faults: lost } = comparison;
  const parts = [
    ["Unchanged events", eventTable, comparison.events],
    ["Faults with unchanged early warning", warningTable, comparison.early_warnings],
    ["Sensors with about the same smallest change", sensorTable, comparison.smallest_changes],
  ];
  const changed = parts.map(([, draw, rows]) => {
    const some = rows.filter(({ change }) => change !== "same");
    return some.length > 0 && draw(some);
  });
  const same = parts.map(([title, draw, rows]) => {
    const some = rows.filter(({ change }) => change === "same");
    return some.length > 0 && el("details", el("summary", `${title} (${some.length})`), draw(some));
  });
  return [
    el("p.sentence", summary),
    losses.map((loss) => badge("fault", loss)),
    facts([
      ["Newly known", gained.map(words).join(", ")],
      ["No longer known", lost.map(words).join(", ")],
    ]),
    changed,
    el("div", same),
  ];
}

function warningTable(warnings) {
  const share = (part) => `${percent(part)} of its growth`;
  const row = ({ fault, current, candidate, change }) => {
    return [capital(words(fault)), share(current), share(candidate), mark(change)];
  };
  return table(["Fault", "Active warns", "This one warns", "Change"], warnings.map(row));
}

function sensorTable(sensors) {
  const row = ({ sensor, unit, current, candidate, change }) => {
    return [capital(words(sensor)), quantity(current, unit), quantity(candidate, unit), mark(change)];
  };
  return table(["Sensor", "Active sees", "This one sees", "Change"], sensors.map(row));
}

function eventTable(events) {
  const outcome = ({ named, in_alarm: share }) => {
    return capital(words(named)) + (share ? `, ${percent(share)} in alarm` : "");
  };
  const row = ({ label, start, source, rows, current, candidate, change }) => [
    capital(words(label)),
    start == null ? source : moment(start),
    number(rows),
    outcome(current),
    outcome(candidate),
    mark(change),
  ];
  return table(
    ["Known event", "From", "Readings", "Active says", "This one says", "Change"],
    events.map(row),
  );
}
