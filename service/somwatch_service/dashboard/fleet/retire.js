// Forgetting an asset that is gone for good, whose alarm for silence would otherwise never end.

import { path, remove } from "../page/api.js";
import { ask, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { needs, operatorName } from "../page/operator.js";

export function retireButton(name) {
  async function submit({ reason }) {
    await remove(path`assets/${name}`, { by: operatorName(), reason });
    toast(`${name} is being retired.`);
    location.hash = "#/";
  }
  function onclick() {
    ask({
      title: `Retire ${name}?`,
      text: "Its alarms close, and its trend and baseline are deleted for good. A new reading starts it afresh.",
      confirm: "Retire",
      fields: field("Reason", el("input", { name: "reason", required: true, maxlength: 2000 })),
      submit,
    });
  }
  return el("button", { onclick, ...needs("admin") }, "Retire…");
}
