// Entries that could not be used, gathered by their reason, to be retried or dismissed.

import { post } from "../page/api.js";
import { ask, attempt, toast } from "../page/dialog.js";
import { el, keyedList, setText, whenChanged } from "../page/dom.js";
import { count, moment, number } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";
import { empty } from "../page/parts.js";

const REASONS_SHOWN = 20;
const EXCERPTS_SHOWN = 3;

export function deadLettersPanel() {
  let all = [];
  const order = new Map(); // a new reason goes last, so that no button moves under the pointer
  const [amount, list, rest] = [el("span.quiet"), el("div.letters"), el("p.quiet")];
  const none = empty("Every entry could be used, or has been dealt with.");
  const everything = dismissButton("Dismiss all…", () => all);
  const showGroups = keyedList(list, ({ reason }) => reason, reasonGroup);

  function show({ dead_letters: letters, total }) {
    all = letters;
    const groups = Map.groupBy(letters, ({ reason }) => reason);
    for (const reason of order.keys()) if (!groups.has(reason)) order.delete(reason);
    for (const [reason, own] of groups) order.set(reason, { reason, letters: own });
    const shown = [...order.values()].slice(0, REASONS_SHOWN);
    const left = total - shown.reduce((sum, group) => sum + group.letters.length, 0);
    showGroups(shown);
    setText(amount, total ? `${number(total)} kept` : "");
    setText(rest, left > 0 ? `${number(left)} more will show once these are dealt with.` : "");
    [none.hidden, everything.hidden] = [letters.length > 0, !letters.length];
  }
  const header = el("header", el("h2", "Dead letters"), amount, el("div.tools", everything));
  return { node: el("section.panel", header, el("div.stack", list, rest, none)), show };
}

function reasonGroup({ reason }) {
  let own = [];
  const [about, excerpts] = [el("p.quiet"), el("div.stack")];
  const drawExcerpts = whenChanged(excerpts, (texts) => texts.map((text) => el("code", text || "(empty)")));
  const retry = el("button", { onclick: () => attempt(sendAgain), ...needs("operate") }, "Retry");
  const text = el("div", el("p", reason), about, el("details", el("summary", "What was sent"), excerpts));
  const node = el("div.letter", text, el("div.buttons", retry, dismissButton("Dismiss…", () => own)));

  async function sendAgain() {
    const { handled } = await post("dead-letters/retry", { ids: own.map(({ id }) => id) });
    toast(`${count(handled, "dead letter")} sent again. Any that still cannot be used will come back.`);
  }

  function update({ letters }) {
    own = letters;
    const [first, last] = [moment(letters.at(-1).at), moment(letters[0].at)];
    const streams = [...new Set(letters.map(({ stream }) => stream))].join(", ");
    const when = first === last ? last : `${first} to ${last}`;
    const retryable = letters.filter((letter) => letter.retryable).length;
    const stuck = retryable < letters.length ? ` ${retryable ? "Some" : "This"} must be sent again by its source.` : "";
    setText(about, `${count(letters.length, "time")} on ${streams}, ${when}.${stuck}`);
    drawExcerpts(letters.slice(0, EXCERPTS_SHOWN).map(({ excerpt }) => excerpt));
    retry.hidden = !retryable;
  }
  return { node, update };
}

/** It dismisses those that were there when it was pressed, and none that came since. */
function dismissButton(label, letters) {
  function onclick() {
    const ids = letters().map(({ id }) => id);
    ask({
      title: `Dismiss ${count(ids.length, "dead letter")}?`,
      text: "Whatever readings they hold will never be judged.",
      confirm: "Dismiss",
      submit: () => post("dead-letters/dismiss", { ids }, { query: { by: operatorName() } }),
    });
  }
  return el("button", { onclick, ...needs("admin") }, label);
}
