// Teaching an alarm's episode or a marked period to the model, as a fault or as normal operation.

import { during, spanText } from "../charts/period.js";
import { LONG_TIMEOUT_MS, path, post } from "../page/api.js";
import { ask, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { words } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";

const OUTCOME =
  "This makes a candidate model, with any other lessons that are waiting, and compares it with the current one. " +
  "Nothing changes until it is activated.";
const FOR_ALL = "This way of running becomes normal for every asset of the model.";
const OR_BASELINE = "If only this machine has changed, choose Use as baseline instead.";

/** `lasting` says that the alarm still stands, so that it may be a change of the machine itself. */
export function teachButtons(id, faults, lasting) {
  return buttons(path`alarms/${id}/teach`, () => ({ faults, lasting }));
}

/** `marked()` gives the period as a span, and `faults()` the names that the model knows. */
export function teachPeriodButtons(asset, marked, faults) {
  return buttons(path`assets/${asset}/teach`, () => ({ faults: faults(), lasting: true, span: marked() }));
}

function buttons(route, lesson) {
  const text = ({ span }) => (span ? `The readings of ${spanText(span)}. ` : "") + OUTCOME;

  async function submit({ label = "normal", advice }) {
    const { span } = lesson();
    const body = { label, advice, by: operatorName(), ...(span && during(span)) };
    const { candidate, notes, lessons } = await post(route, body, { timeout: LONG_TIMEOUT_MS });
    location.hash = path`#/models/${candidate.name}/${candidate.version}`;
    // The candidate's page makes the offer of a baseline itself.
    toast(notes.slice(Number(lessons.at(-1).suits_baseline)).join(" "));
  }

  function asFault() {
    const name = el("input", { name: "label", required: true, list: "known-faults", autocomplete: "off" });
    const fields = [
      field("Name of the fault", name, "A new name, or one that the model knows."),
      el(
        "datalist",
        { id: "known-faults" },
        lesson().faults.map((fault) => el("option", { value: words(fault) })),
      ),
      field("What to check (optional)", el("input", { name: "advice" }), "Shown with this fault's alarms."),
    ];
    ask({ title: "Teach as a fault", text: text(lesson()), confirm: "Teach", fields, submit });
  }

  function asNormal() {
    const fields = el("p", FOR_ALL, lesson().lasting && ` ${OR_BASELINE}`);
    ask({ title: "Teach as normal", text: text(lesson()), confirm: "Teach", fields, submit });
  }

  return [
    el("button", { onclick: asFault, ...needs("operate") }, "Teach as a fault…"),
    el("button", { onclick: asNormal, ...needs("operate") }, "Teach as normal…"),
  ];
}
