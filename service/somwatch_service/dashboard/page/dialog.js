// Asking before an action, and saying how it went.

import { ApiError } from "./api.js";
import { el, setText } from "./dom.js";
import { refresh } from "./poll.js";

const TOAST_MS = 6000;
let toastTimer;

export function toast(message) {
  const node = document.getElementById("toast");
  setText(node, message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(node, ""), TOAST_MS);
}

/** Run an action, show its refusal if there is one, and bring the page up to date. */
export async function attempt(action, showRefusal = toast) {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    showRefusal(error.message, error.status);
  } finally {
    refresh();
  }
}

export function field(label, control, hint) {
  return el("label.field", el("span", label), control, hint && el("small", hint));
}

/**
 * Show a modal form, and give its element. It closes once `submit(values)` succeeds; a refusal keeps it open with what was typed.
 *
 * `override` labels a box, `force` among the values, that appears only once the service has said why not.
 */
export function ask({ title, text, fields, confirm, extra, override, submit }) {
  const refusal = el("p.refusal", { role: "alert" });
  const box = el("input", { type: "checkbox", name: "force" });
  const force = el("label.check", { hidden: true }, box, override);
  const button = el("button.primary", confirm);
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const buttons = el("div.buttons", extra, cancel, button);
  const form = el(
    "form",
    { onsubmit },
    el("h2", title),
    text && el("p.quiet", text),
    fields,
    refusal,
    override && force,
    buttons,
  );
  // What was overridden is not what would now be sent.
  form.addEventListener("input", ({ target }) => {
    if (target !== box) [box.checked, force.hidden] = [false, true];
  });
  const dialog = el("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    setText(button, "Working…");
    await attempt(
      async () => {
        await submit(Object.fromEntries(new FormData(form)));
        dialog.close();
      },
      (message, status) => {
        if (!dialog.open) return toast(message);
        setText(refusal, message);
        force.hidden = status !== 409 && !box.checked;
      },
    );
    button.disabled = false;
    setText(button, confirm);
  }

  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
