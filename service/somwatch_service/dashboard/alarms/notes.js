// What people have written about an alarm, and what it turned out to be.

import { path, post } from "../page/api.js";
import { ask, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { moment } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";
import { select } from "../page/parts.js";

export const OUTCOMES = { real: "Real", false: "False alarm", expected: "Expected" };

/** `current()` gives the alarm as it is when the button is pressed. `saved()` is called after a change. */
export function noteButton(current, saved) {
  function onclick() {
    const { id, message, outcome: before } = current();
    const choices = [["", "Not known yet"], ...Object.entries(OUTCOMES)];
    const hint = "Expected is a true change with a known cause, such as a test or maintenance.";
    const fields = [
      field("Note", el("textarea", { name: "text", rows: 3, maxlength: 2000 })),
      field("It turned out to be", select({ name: "outcome" }, choices, before ?? ""), hint),
    ];
    async function submit({ text, outcome }) {
      const [by, judged, noted] = [operatorName(), outcome !== (before ?? ""), text.trim()];
      // The note goes last, so that trying again after a failure does not add it twice.
      if (judged) await post(path`alarms/${id}/outcome`, { outcome: outcome || null, by });
      if (noted) await post(path`alarms/${id}/notes`, { text, by });
      if (judged || noted) toast("Saved.");
      saved();
    }
    ask({ title: "Note and outcome", text: message, confirm: "Save", fields, submit });
  }
  return el("button.plain", { onclick, ...needs("operate") }, "Note, outcome…");
}

export function noteList(notes) {
  const item = ({ at, by, text }) => el("li", el("small", `${by}, ${moment(at)}`), el("p", text));
  return el("ol.notes", notes.map(item));
}
