// The alarms that are ticked, each as it was then, and the bar that acts on them.

import { el, setAttribute, setText } from "../page/dom.js";
import { count } from "../page/format.js";
import { needs } from "../page/operator.js";
import { ACTIONS, actOnMany, offered } from "./actions.js";
import { sentenceOf } from "./card.js";
import { groupTitle } from "./group.js";

/** `changed()` is called when the operator ticks or clears, and `acted()` after an action on what was ticked. */
export function alarmSelection({ changed, acted }) {
  const revisions = new Map();
  let rows = [];
  const onclick = () => tick(rows, all.checked);
  const all = el("input", { type: "checkbox", onclick, ...needs("operate", { signed: false }) });
  const total = el("strong");
  const buttons = ["ack", "shelve", "unshelve"].map((action) => {
    const { label, primary } = ACTIONS[action];
    const onclick = () => applies(action) && actOnMany(action, lots(), acted);
    return [action, el(primary ? "button.primary" : "button", { onclick, ...needs("operate") }, `${label}…`)];
  });
  const bar = el(
    "div.selection",
    { role: "group", "aria-label": "Selected alarms", hidden: true },
    total,
    el("button.plain", { onclick: () => tick(rows, false) }, "Clear selection"),
    el("div.buttons", buttons.map(([, button]) => button)),
  );

  const has = ({ members }) => revisions.has(members[0].id);
  const applies = (action) =>
    rows.filter(has).some(({ members }) => members.some(({ state }) => offered(state).includes(action)));

  function lots() {
    return rows.filter(has).map((row) => ({
      title: row.members.length > 1 ? groupTitle(row) : sentenceOf(row.alarm),
      members: row.members.map((member) => ({ ...member, revision: revisions.get(member.id) })),
    }));
  }

  function tick(some, checked) {
    for (const { id, revision } of some.flatMap(({ members }) => members)) {
      if (checked) revisions.set(id, revisions.get(id) ?? revision);
      else revisions.delete(id);
    }
    changed();
  }

  function show(shown) {
    rows = shown;
    all.checked = rows.length > 0 && rows.every(has);
    all.indeterminate = revisions.size > 0 && !all.checked;
    bar.hidden = !revisions.size;
    setText(total, `${count(revisions.size, "alarm")} selected`);
    for (const [action, button] of buttons) {
      setAttribute(button, "aria-disabled", !applies(action) && "true");
      button.classList.toggle("unavailable", !applies(action));
    }
  }
  const [any, clear] = [() => revisions.size > 0, () => revisions.clear()];
  return { all: el("label.check", all, "Select all"), bar, has, any, tick, clear, show };
}
