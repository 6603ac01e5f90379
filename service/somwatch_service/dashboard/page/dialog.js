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
    showRefusal(error.message);
  } finally {
    refresh();
  }
}

export function field(label, control, hint) {
  return el("label.field", el("span", label), control, hint && el("small", hint));
}

/** A modal form. It closes once `submit(values)` succeeds; a refusal keeps it open with what was typed. */
export function ask({ title, text, fields, confirm, extra, submit }) {
  const refusal = el("p.refusal", { role: "alert" });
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
    buttons,
  );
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
      (message) => (dialog.open ? setText(refusal, message) : toast(message)),
    );
    button.disabled = false;
    setText(button, confirm);
  }

  document.body.append(dialog);
  dialog.showModal();
}
