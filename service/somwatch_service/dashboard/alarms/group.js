// Alarms with a common cause, as one card. Its actions name every alarm before they touch any.

import { queryString } from "../page/api.js";
import { el, setAttribute, setText, whenChanged } from "../page/dom.js";
import { byName, count, moment, number, words } from "../page/format.js";
import { icon } from "../page/icons.js";
import { ACTIONS, actOnMany, offered, SOUNDING } from "./actions.js";
import { cardControls } from "./buttons.js";
import { ALARM_STATES } from "./card.js";

const NAMED = 12; // assets on the card

/** What a group's alarms all say. */
export function groupTitle({ alarm: { kind, fault, sensors, blame, active, past }, members }) {
  const what = {
    no_data: "have no data, so they are not being watched",
    fault: `have ${words(fault)}`,
    drift: `are drifting toward ${words(fault)}`,
    sensor: `have faulty sensors: ${sensors.map(words).join(", ")}`,
    unknown: `are behaving abnormally${blame.length ? `, most of all in ${words(blame[0].sensor)}` : ""}`,
  };
  const assets = count(new Set(members.map(({ asset }) => asset)).size, "asset");
  return `${active ? "" : "Cleared: "}${past ? "In past readings: " : ""}${assets} ${what[kind]}.`;
}

/** As `alarmCard`, for `{alarm, members}`. `acted()` is called after an action on them. */
export function groupCard({ kind, fault }, { tick, acted }) {
  let group;
  const [title, standing, advice, names] = [el("p.sentence"), el("p.standing"), el("p.advice"), el("p.names")];
  const each = el("a.button.plain", "Show each");
  const controls = cardControls({
    main: ["ack", "shelve"],
    extra: each,
    label: (action) => `${ACTIONS[action].label}${ACTIONS[action].undoes ? "" : " all"}…`,
    press: (action) => actOnMany(action, [{ title: groupTitle(group), members: group.members }], acted),
    tick,
  });
  const side = el("div.side", el("span.mark", icon(kind)), el("label.pick", controls.box));
  const node = el("article.alarm.group", side, el("div.says", title, standing, names, advice), controls.node);
  const drawStanding = whenChanged(standing, ([states, when]) => [el("strong", states), el("span", when)]);

  function update({ alarm, members, held, selected }) {
    group = { alarm, members };
    const inState = (state) => members.filter((member) => member.state === state);
    const present = Object.keys(ALARM_STATES).filter((state) => inState(state).length);
    const tally = present.map((state) => `${number(inState(state).length)} ${ALARM_STATES[state].toLowerCase()}`);
    const sounding = SOUNDING.includes(present[0]);
    setAttribute(node, "data-tone", sounding ? kind : "normal");
    setAttribute(node, "data-state", present[0]);
    setText(title, groupTitle(group));
    drawStanding([tally.join("; ") || "No longer in this list", `Together, from ${moment(alarm.raised_at)}`]);
    setText(names, listed(inState(present[0]), members.length));
    setText(advice, !sounding ? "" : kind === "no_data" ? "Check the feed that they share." : alarm.advice);
    setAttribute(each, "href", `#/alarms${queryString({ kind, fault, each: 1 })}`);
    const actions = [...new Set(present.flatMap((state) => offered(state)))];
    controls.show({ actions, held, selected, name: `these ${count(members.length, "alarm")}` });
  }
  return { node, update, pause: controls.pause };
}

/** Those that most need an operator are named, so that one that joins an acknowledged group stands out. */
function listed(neediest, all) {
  const first = neediest.map(({ asset }) => asset).sort(byName).slice(0, NAMED);
  return first.join(", ") + (first.length && all > first.length ? ` and ${number(all - first.length)} more` : "");
}
