// Who is at the screen: the name that signs their actions, their token, and what it lets them do.

import { get, keepToken, token } from "./api.js";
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

/** Attributes for a button that needs a role: without it, the button is disabled and says why. */
export function needs(role) {
  const allowed = ROLES.indexOf(access.role) >= ROLES.indexOf(role);
  return allowed ? {} : { disabled: true, title: `Needs a token with the ${role} role` };
}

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

export function askWho() {
  const secret = {
    name: "token",
    type: "password",
    autocomplete: "current-password",
    pattern: "\\s*[!-~]*\\s*",
  };
  const name = el("input", { name: "name", value: operatorName(), maxlength: 64, autocomplete: "name" });
  ask({
    title: access.auth ? "Sign in" : "Who is on shift?",
    confirm: access.auth ? "Sign in" : "Save",
    fields: [
      access.auth && [
        field(
          "Token",
          el("input", { ...secret, required: !access.role, placeholder: access.role && "Unchanged" }),
        ),
        el(
          "label.check",
          el("input", { type: "checkbox", name: "remember" }),
          "Stay signed in on this device",
        ),
      ],
      field("Your name", name, "Recorded with each of your actions."),
    ],
    extra: token() && el("button", { type: "button", onclick: signOut }, "Sign out"),
    async submit(form) {
      const bearer = form.token?.trim();
      if (bearer) {
        await get("status", {}, { bearer });
        keepToken(bearer, form.remember);
      }
      localStorage.setItem(NAME, form.name.trim());
    },
  });
}

function signOut() {
  keepToken("");
  location.reload(); // leaves nothing of the plant in the page
}
