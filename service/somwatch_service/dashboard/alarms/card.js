// One alarm: its sentence, where it stands, and its buttons.

import { path } from "../page/api.js";
import { el, keyedList, setAttribute, setText, whenChanged } from "../page/dom.js";
import { moment } from "../page/format.js";
import { icon } from "../page/icons.js";
import { CONDITIONS } from "../page/states.js";
import { actionButton, offered, SOUNDING } from "./actions.js";

/** The ones that most need an operator come first. */
export const ALARM_STATES = {
  unacknowledged: "Unacknowledged",
  returned_unacknowledged: "Cleared, unacknowledged",
  acknowledged: "Acknowledged",
  shelved: "Shelved",
  suppressed: "Suppressed",
  out_of_service: "Out of service",
  normal: "Closed",
};

/** Give `{node, update(alarm)}`. In a list the sentence leads to the evidence; `alone`, it does not. */
export function alarmCard({ id }, alone = false) {
  let alarm;
  const sentence = alone ? el("p.sentence") : el("a.sentence", { href: path`#/alarms/${id}` });
  const [mark, advice, standing, buttons] = [
    el("span.mark"),
    el("p.advice"),
    el("p.standing"),
    el("div.buttons"),
  ];
  const node = el("article.alarm", { tabindex: -1 }, mark, el("div", sentence, advice, standing), buttons);
  const drawMark = whenChanged(mark, icon);
  const drawStanding = whenChanged(standing, ([state, ...notes]) => [
    el("strong", state),
    notes.map((note) => el("span", note)),
  ]);
  const drawButtons = whenChanged(buttons, (actions) =>
    actions.map((action) => actionButton(action, () => alarm)),
  );

  function update(latest) {
    alarm = latest;
    const hadFocus = buttons.contains(document.activeElement);
    const sounding = SOUNDING.includes(alarm.state);
    setAttribute(node, "data-tone", sounding ? alarm.kind : "normal");
    setAttribute(node, "data-state", alarm.state);
    drawMark(alarm.kind);
    setText(sentence, (alarm.active ? "" : "Cleared: ") + alarm.message);
    setText(advice, alone || sounding ? alarm.advice : "");
    drawStanding(standingOf(alarm));
    drawButtons(offered(alarm.state, alone));
    if (hadFocus && !buttons.contains(document.activeElement)) (buttons.firstChild ?? node).focus();
  }
  return { node, update };
}

function standingOf(alarm) {
  const { state, kind, past, raised_at, returned_at, shelved_until, active, by, reason, occurrences } = alarm;
  const handled = !["unacknowledged", "returned_unacknowledged", "normal"].includes(state);
  return [
    ALARM_STATES[state] +
      (handled && by ? ` by ${by}` : "") +
      (shelved_until ? ` until ${moment(shelved_until)}` : ""),
    handled && reason && `“${reason}”`,
    `${CONDITIONS[kind]}${past ? " in past readings of" : ", raised"} ${moment(raised_at)}`,
    !active && !past && returned_at && `cleared ${moment(returned_at)}`,
    occurrences > 1 && `${occurrences} times`,
  ].filter(Boolean);
}

/** Give `{node, show(alarms)}`. */
export function alarmList() {
  const node = el("div.alarms");
  return { node, show: keyedList(node, ({ id }) => id, alarmCard) };
}
