// Teaching an alarm's episode to the model, as a fault or as normal operation.

import { LONG_TIMEOUT_MS, path, post } from "../page/api.js";
import { ask, field } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { words } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";

const OUTCOME =
  "This makes a candidate model and compares it with the current one. Nothing changes until it is activated.";

export function teachButtons(id, faults) {
  async function submit({ label = "normal", advice }) {
    // The page shows bearing_wear as "Bearing wear", and typing that must not make a second fault.
    const plain = (name) => words(name).trim().toLowerCase();
    const known = ["normal", ...faults].find((name) => plain(name) === plain(label));
    const body = { label: known ?? label.trim(), advice, by: operatorName() };
    const { candidate } = await post(path`alarms/${id}/teach`, body, { timeout: LONG_TIMEOUT_MS });
    location.hash = path`#/models/${candidate.name}/${candidate.version}`;
  }

  function asFault() {
    const name = el("input", { name: "label", required: true, list: "known-faults", autocomplete: "off" });
    const fields = [
      field("Name of the fault", name, "A new name, or one that the model knows."),
      el(
        "datalist",
        { id: "known-faults" },
        faults.map((fault) => el("option", { value: words(fault) })),
      ),
      field("What to check (optional)", el("input", { name: "advice" }), "Shown with this fault's alarms."),
    ];
    ask({ title: "Teach as a fault", text: OUTCOME, confirm: "Teach", fields, submit });
  }

  const asNormal = () => ask({ title: "Teach as normal", text: OUTCOME, confirm: "Teach", submit });
  return [
    el("button", { onclick: asFault, ...needs("operate") }, "Teach as a fault…"),
    el("button", { onclick: asNormal, ...needs("operate") }, "Teach as normal…"),
  ];
}
