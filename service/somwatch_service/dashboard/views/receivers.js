// The webhooks and notification channels that alarms go to, and what each has not got.

import { liveAge } from "../page/ages.js";
import { get, path, post } from "../page/api.js";
import { ask, attempt, toast } from "../page/dialog.js";
import { el, keyedList, setText, whenChanged } from "../page/dom.js";
import { capital, count, duration, moment, number } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";
import { empty, facts, notice } from "../page/parts.js";
import { badge } from "../page/states.js";
import { heading } from "./alarms.js";

/** The look of each state, and its word. */
const STATES = {
  removed: ["no_data", "Not configured"],
  failing: ["no_data", "Failing"],
  incomplete: ["sensor", "Incomplete"],
  sending: ["watch", "Sending"],
  current: ["normal", "Up to date"],
};

function stateOf({ removed, error, set_aside: setAside, lost, backlog }) {
  if (removed) return "removed";
  if (error) return "failing";
  if (setAside || lost) return "incomplete";
  return backlog ? "sending" : "current";
}

/** One receiver, from its records on each stream. */
function merged(records) {
  const total = (field) => [field, records.reduce((sum, record) => sum + record[field], 0)];
  const last = (field) => [field, records.map((record) => record[field]).filter(Boolean).sort().at(-1)];
  return {
    ...records[0],
    ...Object.fromEntries(["delivered", "failures", "backlog", "set_aside", "lost"].map(total)),
    ...Object.fromEntries(["error", "refusal", "removed", "delivered_at", "not_before"].map(last)),
    waiting_s: Math.max(...records.map((record) => record.waiting_s)),
  };
}

export function receiversView(page) {
  const list = el("div.stack");
  const none = empty();
  const show = keyedList(list, ({ name }) => name, receiverPanel);
  page.poll(1000, async () => {
    const { streams, now, redis_up: known } = await get("status");
    const records = streams.flatMap(({ webhooks }) => webhooks);
    const names = [...new Set(records.map(({ name }) => name))];
    const named = (name) => records.filter((record) => record.name === name);
    if (known) show(names.map((name) => ({ ...merged(named(name)), now })));
    const hint = "Alarms are sent to nobody. Start somwatch serve with --notify URL or --webhook URL.";
    setText(none, known ? hint : "The receivers cannot be shown while Redis is down.");
    none.hidden = list.childElementCount > 0;
  });
  return [heading("#/alarms/receivers"), list, none];
}

function receiverPanel({ name }) {
  const [header, figures, remarks] = [el("header"), el("div"), el("div.stack")];
  const drawHeader = whenChanged(header, ({ state, resend, dismiss }) => [
    el("h2", name),
    badge(...STATES[state]),
    el("div.tools", resend && resendButton(name), dismiss && dismissButton(name, state === "removed")),
  ]);
  const delivered = liveAge();
  const drawFigures = whenChanged(figures, ([gets, ...counts]) => {
    return facts([gets, ["Last delivery", delivered.node], ...counts]);
  });
  const drawRemarks = whenChanged(remarks, (lines) => lines.map((line) => notice(...line)));

  function update(receiver) {
    const { removed, error, refusal, backlog, lost, set_aside: setAside, not_before: pause } = receiver;
    drawHeader({
      state: stateOf(receiver),
      resend: !removed && Boolean(setAside || (error && backlog)),
      dismiss: Boolean(removed || setAside || lost || (error && !backlog)),
    });
    delivered.set(receiver.delivered_at, receiver.now);
    drawFigures([
      ["Gets", receiver.kind === "webhook" ? "Every change" : capital(receiver.selection || "every alarm")],
      ["Delivered", number(receiver.delivered)],
      ["Undelivered", number(backlog)],
      ["Longest wait", backlog && duration(receiver.waiting_s)],
      ["Failed attempts", number(receiver.failures)],
    ]);
    const gone = "No worker sends to it. Start one with its URL, or a corrected one, and it gets what is waiting.";
    const wait = pause ? ` It has asked for a pause until ${moment(pause)}.` : "";
    const lines = [
      removed && ["no_data", "offline", gone],
      !removed && error && ["no_data", "offline", `The last attempt failed: ${error}.${wait}`],
      setAside && ["sensor", "watch", `${count(setAside, "change")} set aside: ${refusal}.`],
      lost && ["sensor", "watch", `${count(lost, "change")} can no longer be delivered.`],
    ];
    drawRemarks(lines.filter(Boolean));
  }
  return { node: el("section.panel", header, el("div.stack", figures, remarks)), update };
}

function resendButton(name) {
  async function resend() {
    await post(path`receivers/${name}/resend`, {}, { as: "text" });
    toast(`Trying ${name} again.`);
  }
  return el("button", { onclick: () => attempt(resend), ...needs("operate") }, "Resend");
}

function dismissButton(name, removed) {
  const [verb, text] = removed
    ? ["Forget", "What is waiting for it will never be sent."]
    : ["Dismiss", "What was set aside or lost will never be sent. Whatever else is waiting still will."];
  async function submit() {
    await post(path`receivers/${name}/dismiss`, {}, { as: "text", query: { by: operatorName() } });
  }
  const title = removed ? `Forget ${name}?` : `Dismiss what ${name} has not got?`;
  const onclick = () => ask({ title, text, confirm: verb, submit });
  return el("button", { onclick, ...needs("admin") }, `${verb}…`);
}
