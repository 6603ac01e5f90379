// What an operator can do to an alarm.

import { path, post } from "../page/api.js";
import { ask, attempt, field } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { actionsIn, needs, operatorName } from "../page/operator.js";
import { select } from "../page/parts.js";

export const SOUNDING = ["unacknowledged", "acknowledged"];

const SHELF_TIMES = [
  [15 * 60, "15 minutes"],
  [3600, "1 hour"],
  [4 * 3600, "4 hours"],
  [12 * 3600, "12 hours"],
  [24 * 3600, "1 day"],
  [7 * 24 * 3600, "7 days"],
];

// In the order of the buttons. An action that silences an alarm has an `effect`, and asks for a reason.
const ACTIONS = {
  ack: { label: "Acknowledge", primary: true },
  unack: { label: "Undo acknowledgement" },
  unshelve: { label: "Unshelve" },
  unsuppress: { label: "End suppression" },
  return_to_service: { label: "Return to service" },
  shelve: {
    label: "Shelve",
    effect: "The alarm stays quiet for the time you choose, then comes back by itself.",
    timed: true,
  },
  remove_from_service: {
    label: "Take out of service",
    effect: "The alarm stays quiet until someone returns it to service.",
  },
  suppress: {
    label: "Suppress",
    effect: "The alarm stays quiet, by design, until someone ends the suppression.",
  },
};

/** The actions open to an alarm in a state. Unless `all` are wanted, only the ones in everyday use. */
export function offered(state, all) {
  const everyday = (name) => (SOUNDING.includes(state) ? name !== "suppress" : !ACTIONS[name].effect);
  return Object.keys(ACTIONS).filter((name) => actionsIn(state).includes(name) && (all || everyday(name)));
}

/** A button for an action. `current()` gives the alarm as it is when the button is pressed. */
export function actionButton(action, current) {
  const { label, primary, effect, timed } = ACTIONS[action];
  const send = ({ id, revision }, body) =>
    post(path`alarms/${id}/${action}`, { by: operatorName(), revision, ...body });

  function confirm(seen) {
    ask({
      title: label,
      text: `${seen.message} ${effect}`,
      confirm: label,
      fields: [
        field("Reason", el("input", { name: "reason", required: true, pattern: ".*\\S.*", maxlength: 2000 })),
        timed && field("For", select({ name: "seconds" }, SHELF_TIMES, 3600)),
      ],
      submit: ({ reason, seconds }) => send(seen, { reason, duration_s: seconds && Number(seconds) }),
    });
  }

  // Acknowledge and its undo take each other's place, so the second half of a double click must not count.
  const onclick = ({ detail: clicks }) =>
    clicks > 1 || (effect ? confirm(current()) : attempt(() => send(current())));
  return el(
    primary ? "button.primary" : "button",
    { onclick, ...needs("operate") },
    effect ? `${label}…` : label,
  );
}
