// What a model knows: its training, its faults, and what sets each region of its map apart.

import { el } from "../page/dom.js";
import { capital, count, duration, moment, number, percent, quantity, words } from "../page/format.js";
import { facts, panel } from "../page/parts.js";
import { badge } from "../page/states.js";

const TELLTALES = 2; // sensors quoted for a fault

export function knowledge(model) {
  const { summary, sensors, baselines } = model;
  const training = facts([
    ["Added", moment(model.added_at) + (model.by && ` by ${model.by}`)],
    [
      "Trained on",
      `${count(summary.rows, "reading")}, ${percent(summary.normal_rows / summary.rows)} normal`,
    ],
    ["Note", model.note],
    ["Expects a reading every", model.period_s && duration(model.period_s)],
    ["Normal operation", `${count(model.local_models, "local model")} of ${count(sensors.length, "sensor")}`],
    ["Baselines for", baselines.length > 0 && count(baselines.length, "asset")],
    ["Held-out normal readings flagged", `${(100 * summary.flagged).toFixed(1)}%`],
  ]);
  const notes = summary.notes.map((note) => el("p.quiet", note));
  const faults = summary.faults.map((fault) => faultEntry(model, fault));
  return [
    panel(
      "Training",
      el(
        "div.stack",
        training,
        summary.warnings.map((warning) => badge("drift", warning)),
        notes,
      ),
    ),
    panel(
      "Faults",
      faults.length ? faults : el("p.quiet", "None taught: anything abnormal is called unknown."),
    ),
  ];
}

function faultEntry({ regions, units, advice }, { name, named, confused_with: other, drifts }) {
  const [region] = regions.filter(({ label }) => label === name).sort((a, b) => b.hits - a.hits);
  const telltales = region?.sensors.slice(0, TELLTALES).map(({ sensor, value, normal }) => {
    return `${words(sensor)} ${quantity(value, units[sensor])}, normally ${number(normal)}`;
  });
  const record = [
    named == null ? "too few readings to test" : `${percent(named)} of held-out readings named right`,
    other && `mistaken for ${words(other)}`,
    !drifts && "no drift warning",
  ];
  return el(
    "div.known-fault",
    el("div", el("h3", capital(words(name))), el("small", record.filter(Boolean).join(" · "))),
    telltales && el("p", capital(telltales.join("; "))),
    Object.hasOwn(advice, name) && el("p.quiet", advice[name]),
  );
}
