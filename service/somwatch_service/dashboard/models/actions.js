// Changing which model watches the plant. Each change asks first.

import { LONG_TIMEOUT_MS, path, post, upload } from "../page/api.js";
import { ask, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { needs, operatorName } from "../page/operator.js";

function switchButton(spec, route, version, dialog) {
  async function submit({ force }) {
    const options = { query: { by: operatorName() }, timeout: LONG_TIMEOUT_MS };
    const active = await post(route, { version, force: force && true }, options);
    toast(`Version ${active.version} of ${active.name} is now active.`);
  }
  return el(spec, { onclick: () => ask({ ...dialog, submit }), ...needs("admin") }, `${dialog.confirm}…`);
}

export function activateButton(name, version) {
  return switchButton("button.primary", path`models/${name}/activate`, version, {
    confirm: "Activate",
    title: `Activate version ${version} of ${name}?`,
    text: "It takes over at once, with no restart and no lost reading. You can roll back.",
    override: "I accept that: activate it anyway",
  });
}

export function rollBackButton(name, version) {
  return switchButton("button", path`models/${name}/rollback`, version, {
    confirm: "Roll back",
    title: `Roll ${name} back to version ${version}?`,
    text: "That version was active before this one, and takes over again.",
  });
}

export function uploadButton(suggestedName) {
  async function submit({ name, file, note }) {
    const { version } = await upload(path`models/${name}/versions`, file, { note, by: operatorName() });
    location.hash = path`#/models/${name}/${version}`;
  }
  function onclick() {
    const name = el("input", {
      name: "name",
      value: suggestedName,
      required: true,
      pattern: "[A-Za-z0-9._\\-]{1,64}",
    });
    const fields = [
      field("Model file", el("input", { type: "file", name: "file", required: true })),
      field("Model name", name, "Letters, digits, dots, dashes and underscores."),
      field("Note (optional)", el("input", { name: "note" })),
    ];
    const text = "A model's first version is active at once. A later one waits until you activate it.";
    ask({ title: "Upload a model", text, confirm: "Upload", fields, submit });
  }
  return el("button", { onclick, ...needs("admin") }, "Upload…");
}
