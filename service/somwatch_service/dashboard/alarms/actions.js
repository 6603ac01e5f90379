// What an operator can do to one alarm, or to many.

import { path, post } from "../page/api.js";
import { ask, attempt, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { byName, count } from "../page/format.js";
import { actionsIn, operatorName } from "../page/operator.js";
import { select } from "../page/parts.js";

export const SOUNDING = ["unacknowledged", "acknowledged"];
export const AWAITING = ["unacknowledged", "returned_unacknowledged"];

const MOST_AT_ONCE = 5000; // in one request
const MANY_TIMEOUT_MS = 60_000;
const SHELF_TIMES = [
  [15 * 60, "15 minutes"],
  [3600, "1 hour"],
  [4 * 3600, "4 hours"],
  [12 * 3600, "12 hours"],
  [24 * 3600, "1 day"],
  [7 * 24 * 3600, "7 days"],
];

/** An action that silences an alarm has an `effect`, and asks for a reason. */
export const ACTIONS = {
  ack: { label: "Acknowledge", primary: true },
  unack: { label: "Undo acknowledgement", undoes: true },
  unshelve: { label: "Unshelve", undoes: true },
  unsuppress: { label: "End suppression", undoes: true },
  return_to_service: { label: "Return to service", undoes: true },
  shelve: {
    label: "Shelve",
    effect: "A shelved alarm stays quiet for the time you choose, then comes back by itself.",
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

const ownRevisions = new Map();

/** The revision that this page's own last action gave an alarm. That change is no news to its operator. */
export const ownRevision = (id) => ownRevisions.get(id) ?? 0;

/** The latest revision that the operator knows of, having seen this one. */
export const knownRevision = ({ id, revision }) => Math.max(revision, ownRevision(id));

/** The actions open to an alarm in a state. Unless `all` are wanted, only the ones in everyday use. */
export function offered(state, all) {
  const everyday = (name) => (SOUNDING.includes(state) ? name !== "suppress" : !ACTIONS[name].effect);
  return actionsIn(state).filter((name) => all || everyday(name));
}

/** Act on an alarm as it was `seen`. Gives whether that is done, rather than refused or left to a dialog. */
export async function actOn(action, seen) {
  const { label, effect } = ACTIONS[action];
  const revision = knownRevision(seen);
  async function send(form = {}) {
    const after = await post(path`alarms/${seen.id}/${action}`, { ...details(form), revision });
    ownRevisions.set(after.id, after.revision);
  }
  const text = `${seen.message} ${effect}`;
  if (effect) ask({ title: label, text, confirm: label, fields: questions(action), submit: send });
  else await attempt(send);
  return ownRevision(seen.id) > revision;
}

/**
 * Name each of these alarms in a dialog, and once it is confirmed act on exactly those.
 *
 * Each of `lots` is `{title, members}`. Members that the action does not apply to are left out.
 */
export function actOnMany(action, lots, done) {
  const { label, effect } = ACTIONS[action];
  const applies = ({ state }) => offered(state).includes(action);
  const listed = lots.map(({ title, members }) => ({ title, all: members, chosen: members.filter(applies) }));
  // A single alarm must not be lost below a thousand names.
  listed.sort((a, b) => a.all.length - b.all.length);
  const names = (members) => members.map(({ asset }) => asset).sort(byName).join(", ");
  const alarms = listed.flatMap(({ chosen }) => chosen);
  const line = ({ title, all, chosen }) =>
    chosen.length > 0 && el("li", all.length > 1 ? [el("strong", `${title} `), names(chosen)] : title);

  async function submit(form) {
    const results = [];
    for (let start = 0; start < alarms.length; start += MOST_AT_ONCE) {
      const part = alarms.slice(start, start + MOST_AT_ONCE);
      const seen = part.map((alarm) => ({ id: alarm.id, revision: knownRevision(alarm) }));
      const body = { ...details(form), alarms: seen };
      const reply = await post(path`alarms/${action}`, body, { timeout: MANY_TIMEOUT_MS });
      for (const { id, revision } of reply.results) if (revision) ownRevisions.set(id, revision);
      results.push(...reply.results);
    }
    toast(summary(alarms, results));
    done();
  }

  ask({
    title: `${label}: ${count(alarms.length, "alarm")}`,
    text: `Only these, and only if they have not changed since they were shown. ${effect ?? ""}`,
    confirm: label,
    fields: [el("ul.chosen", { tabindex: 0, "aria-label": "The alarms" }, listed.map(line)), questions(action)],
    submit,
  });
}

function summary(alarms, results) {
  const left = results.filter(({ detail }) => detail);
  const done = `Done for ${count(results.length - left.length, "alarm")}`;
  if (!left.length) return `${done}.`;
  const first = `${alarms[results.indexOf(left[0])].asset}: ${left[0].detail}`;
  return `${done}, but not for ${left.length}. ${first}`;
}

function questions(action) {
  const { effect, timed } = ACTIONS[action];
  const reason = { name: "reason", required: true, pattern: ".*\\S.*", maxlength: 2000, autofocus: true };
  return [
    effect && field("Reason", el("input", reason)),
    timed && field("For", select({ name: "seconds" }, SHELF_TIMES, 3600)),
  ];
}

function details({ reason, seconds }) {
  return { by: operatorName(), reason, duration_s: seconds && Number(seconds) };
}
