// One alarm: its sentence, where it stands, and its buttons.

import { path } from "../page/api.js";
import { el, setAttribute, setText, whenChanged } from "../page/dom.js";
import { count, moment } from "../page/format.js";
import { icon } from "../page/icons.js";
import { CONDITIONS } from "../page/states.js";
import { ACTIONS, actOn, AWAITING, knownRevision, offered, SOUNDING } from "./actions.js";
import { attended } from "./attention.js";
import { cardControls } from "./buttons.js";
import { noteButton, OUTCOMES } from "./notes.js";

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

/**
 * Give `{node, pause(), update({alarm, held, selected})}`.
 *
 * In a list the sentence leads to the evidence. `alone`, it does not, and every action is offered.
 */
export function alarmCard({ id }, { alone, tick, noted }) {
  let alarm; // as it is
  let seen; // as the buttons take it to be, which is older if it changed while they were aimed at
  let sent; // the action that is on its way or done, and the revision that it was for
  const sentence = alone ? el("p.sentence") : el("a.sentence", { href: path`#/alarms/${id}` });
  const [mark, standing, advice, note] = [el("span.mark"), el("p.standing"), el("p.advice"), el("p.note")];
  const controls = cardControls({
    main: ["ack", "shelve", "remove_from_service", ...(alone ? ["suppress"] : [])],
    extra: noteButton(() => alarm, noted),
    label: (action) => ACTIONS[action].label + (ACTIONS[action].effect ? "…" : ""),
    press,
    tick,
    outdated() {
      const was = overtaken();
      seen = alarm;
      return was;
    },
  });
  const side = el("div.side", mark, !alone && el("label.pick", controls.box));
  const node = el("article.alarm", side, el("div.says", sentence, standing, advice, note), controls.node);
  const drawMark = whenChanged(mark, icon);
  const drawStanding = whenChanged(standing, ([state, ...facts]) => [
    el("strong", state),
    facts.map((fact) => el("span", fact)),
  ]);

  const overtaken = () => (alarm.change?.revision ?? 0) > knownRevision(seen);

  async function press(action) {
    const request = `${action} ${seen.revision}`;
    if (request === sent) return; // the second half of a double click
    sent = request;
    if (!(await actOn(action, seen))) sent = undefined;
  }

  function update({ alarm: latest, held, selected }) {
    alarm = latest;
    seen ??= alarm;
    if (!overtaken() || !attended(node)) {
      if (overtaken()) controls.pause();
      seen = alarm;
    }
    const sounding = SOUNDING.includes(alarm.state);
    setAttribute(node, "data-tone", sounding ? alarm.kind : "normal");
    setAttribute(node, "data-state", alarm.state);
    drawMark(alarm.kind);
    setText(sentence, sentenceOf(alarm));
    drawStanding(standingOf(alarm));
    setText(advice, alone || sounding ? alarm.advice : "");
    setText(note, alone ? "" : lastNote(alarm));
    const [actions, known] = [alarm, seen].map(({ state }) => offered(state, alone));
    const closed = !alone && alarm.state === "normal";
    controls.show({ actions, known, held, closed, selected, name: `the alarm on ${alarm.asset}` });
  }
  return { node, update, pause: controls.pause };
}

export const sentenceOf = ({ active, message }) => (active ? "" : "Cleared: ") + message;

function lastNote({ notes }) {
  const last = notes.at(-1);
  return last ? `${notes.length > 1 ? `Last of ${count(notes.length, "note")}, ` : ""}${last.by}: ${last.text}` : "";
}

function standingOf(alarm) {
  const { state, kind, past, raised_at, returned_at, shelved_until, active, by, reason, occurrences } = alarm;
  const handled = state !== "normal" && !AWAITING.includes(state);
  return [
    ALARM_STATES[state] +
      (handled && by ? ` by ${by}` : "") +
      (shelved_until ? ` until ${moment(shelved_until)}` : "") +
      (state === "normal" ? `, ${acknowledgement(alarm)}` : ""),
    handled && reason && `“${reason}”`,
    alarm.outcome && `Outcome: ${OUTCOMES[alarm.outcome].toLowerCase()}`,
    `${CONDITIONS[kind]}${past ? " in past readings of" : ", raised"} ${moment(raised_at)}`,
    !active && !past && returned_at && `cleared ${moment(returned_at)}`,
    occurrences > 1 && `${occurrences} times`,
  ].filter(Boolean);
}

function acknowledgement({ acknowledged_by: who, change }) {
  if (who) return `acknowledged by ${who}`;
  return change?.action === "superseded" ? "replaced by a later alarm" : "not acknowledged";
}
