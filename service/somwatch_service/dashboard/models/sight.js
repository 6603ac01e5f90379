// What a model can see, sensor by sensor, and what was left out of its history.

import { el } from "../page/dom.js";
import { capital, count, moment, number, quantity, words } from "../page/format.js";
import { facts, notice, panel, table } from "../page/parts.js";

const MEANING = "The smallest lasting change of each sensor that raises an alarm about half the time.";
const CONDITIONS = "These explain the other sensors, and raise no process alarm themselves.";

export function sight({ sensors, units, smallest_change: smallest, unwatched, conditions, summary }) {
  const names = (some) => some.map(words).join(", ");
  const entry = (sensor) => {
    const amount = smallest[sensor] == null ? "Not judged" : quantity(smallest[sensor], units[sensor]);
    const shown = unwatched.includes(sensor) ? el("strong.unwatched", `${amount}, unwatched`) : amount;
    return [capital(words(sensor)), shown];
  };
  const warning = [
    el("strong", `In effect unwatched: ${names(unwatched)}. `),
    "Each could move by more than its whole normal range without an alarm. " +
      "A longer history or hard limits would help.",
  ];
  const judged = sensors.filter((sensor) => !conditions.includes(sensor));
  return [
    panel(
      "What it can see",
      el(
        "div.stack",
        unwatched.length > 0 && notice("no_data", "no_data", warning),
        el("p.quiet", MEANING),
        facts(judged.map(entry)),
        conditions.length > 0 && el("p", el("strong", `Conditions: ${names(conditions)}. `), CONDITIONS),
      ),
    ),
    summary.upsets.length > 0 && upsetsPanel(summary.upsets),
  ];
}

function upsetsPanel(upsets) {
  const row = ({ asset, start, end, row: first, rows, sensor, kept }) => [
    start == null ? `Reading ${number(first)}` : moment(start),
    end == null ? "" : moment(end),
    count(rows, "reading"),
    (asset ? `${asset}: ` : "") + words(sensor),
    kept ? "Kept, by the settings" : "Left out",
  ];
  return panel("Upsets in its history", table(["From", "To", "Length", "Furthest off", "Use"], upsets.map(row)));
}
