// Who is at the screen: the name that signs their actions, their token, and what it lets them do.

import { get, keepToken, token, tokenRemembered } from "./api.js";
import { ask, field } from "./dialog.js";
import { el } from "./dom.js";

const NAME = "somwatch.operator";
const ROLES = ["read", "operate", "admin"];
let access = { auth: false, role: "admin" }; // until the service says otherwise; it checks every call itself

export const operatorName = () => localStorage.getItem(NAME) || undefined;

export function operatorLabel() {
  if (!access.role) return "Sign in";
  if (!access.auth) return operatorName() ?? "Your name";
  return `${operatorName() ?? "Signed in"} · ${access.role}`;
}

/**
 * Attributes for a control that needs a role: without it, the control is disabled and says why.
 *
 * What it does is `signed`, so its first press asks for the operator's name if that is not known.
 */
export function needs(role, { signed = true } = {}) {
  const allowed = ROLES.indexOf(access.role) >= ROLES.indexOf(role);
  return allowed ? { "data-signed": signed } : { disabled: true, title: `Needs a token with the ${role} role` };
}

function askNameFirst(event) {
  const control = event.target.closest?.("[data-signed]:not([aria-disabled])");
  if (!control || operatorName()) return;
  event.preventDefault();
  event.stopPropagation();
  askWho({ nameOnly: true }).addEventListener("close", () => operatorName() && control.click());
}

addEventListener("click", askNameFirst, { capture: true });

/** The actions that the alarm life cycle allows in a state. */
export const actionsIn = (state) => access.actions?.[state] ?? [];

export function tokenAccepted({ auth, role, actions }) {
  const changed = role !== access.role;
  access = { auth, role, actions };
  if (changed) dispatchEvent(new Event("rolechange"));
}

export function tokenRefused() {
  if (!access.role) return;
  tokenAccepted({ auth: true, role: null });
  askWho();
}

export function askWho({ nameOnly = false } = {}) {
  const signingIn = access.auth && !nameOnly;
  const secret = {
    name: "token",
    type: "password",
    autocomplete: "current-password",
    pattern: "\\s*[!-~]*\\s*",
  };
  const needed = nameOnly && { required: true, pattern: ".*\\S.*" };
  const name = { name: "name", value: operatorName(), maxlength: 64, autocomplete: "name", ...needed };
  const remember = el("input", { type: "checkbox", name: "remember", checked: tokenRemembered() });
  return ask({
    title: signingIn ? "Sign in" : "Who is on shift?",
    confirm: nameOnly ? "Continue" : signingIn ? "Sign in" : "Save",
    fields: [
      signingIn && [
        field(
          "Token",
          el("input", { ...secret, required: !access.role, placeholder: access.role && "Unchanged" }),
        ),
        el("label.check", remember, "Stay signed in on this device"),
      ],
      field("Your name", el("input", name), "Recorded with each of your actions."),
    ],
    extra: !nameOnly && (token() || operatorName()) && el("button", { type: "button", onclick: signOut }, "Sign out"),
    async submit(form) {
      const bearer = form.token?.trim();
      if (bearer) await checkToken(bearer);
      if (signingIn) keepToken(bearer || token(), form.remember);
      localStorage.setItem(NAME, form.name.trim());
    },
  });
}

async function checkToken(bearer) {
  try {
    await get("status", {}, { bearer });
  } catch (error) {
    if (error.status === 401) error.message = "That token is not one of this service's. Check that all of it was copied.";
    throw error;
  }
}

function signOut() {
  keepToken("");
  localStorage.removeItem(NAME);
  location.reload(); // leaves nothing of the plant in the page
}
