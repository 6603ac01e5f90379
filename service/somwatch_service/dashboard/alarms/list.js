// Alarm cards that stand still while they are in use.
//
// Then no card comes, goes, moves or changes size, though each still says how its alarm stands. New alarms
// are announced in a bar that is always there, and take their places once the operator asks or lets go.

import { ApiError, get, path } from "../page/api.js";
import { el, keyedList, setAttribute, whenChanged } from "../page/dom.js";
import { count } from "../page/format.js";
import { icon } from "../page/icons.js";
import { AWAITING, knownRevision, ownRevision } from "./actions.js";
import { inUse } from "./attention.js";
import { alarmCard, sentenceOf } from "./card.js";
import { groupCard, groupTitle } from "./group.js";
import { alarmSelection } from "./selection.js";

const SLIGHT_PX = 24; // a line of text: too little to put another alarm's button under a finger

const isGroup = ({ members }) => members.length > 1;
const keyOf = (row) => (isGroup(row) ? "group " : "") + row.alarm.id;
const gist = ({ alarm }, member) => [alarm.kind, alarm.fault, member.state, member.announced_at].join();

function asRow(item) {
  const alarm = item.alarm ?? item;
  return item.members?.length > 1 ? item : { alarm, members: [alarm] };
}

/**
 * Give `{node, show(items), restart()}`. An item is an alarm, or a group of them as `{alarm, members}`.
 *
 * After `restart()`, as for another filter, the next items replace the cards at once.
 */
export function alarmList({ alone = false } = {}) {
  let [latest, shown] = [[], []];
  let [fresh, released] = [true, false];
  let told = new Map(); // each alarm as it was when the list last moved
  const cards = new Map(); // by key, with where each last was
  const lookedUp = new Map(); // alarms that have left the list, by the revision that they were known to have
  const selection = alarmSelection({ changed: () => draw(true), acted });
  const stack = el("div.alarms", { tabindex: -1 });
  const news = el("div.news", { role: "status" });
  const bar = !alone && el("div.list-bar", selection.all, news);
  const node = el("div.alarm-list", { hidden: true }, bar, stack, !alone && selection.bar);
  const drawCards = keyedList(stack, keyOf, createCard);
  const newsButton = el("button", { onclick: catchUp });
  const drawNews = whenChanged(newsButton, ({ kind, heading, sentence }) =>
    heading ? [icon(kind), el("strong", heading), el("span", sentence), el("u", "Show")] : "Update the list",
  );
  news.append(newsButton);

  function createCard(row) {
    const key = keyOf(row);
    const tick = (checked) => selection.tick(shown.filter((each) => keyOf(each) === key), checked);
    const noted = () => lookedUp.delete(row.alarm.id);
    const card = (isGroup(row) ? groupCard : alarmCard)(row.alarm, { alone, tick, acted, noted });
    cards.set(key, card);
    return Object.assign(card, { destroy: () => cards.delete(key) });
  }

  function acted() {
    selection.clear();
    released = true;
    for (const card of cards.values()) card.pause(); // the dialog's button was over one of them
  }

  function catchUp() {
    selection.clear();
    stack.focus({ preventScroll: true });
    draw(false);
    const first = stack.querySelector('[data-state$="unacknowledged"].arrived');
    first?.scrollIntoView({ block: "nearest" });
  }

  function show(items) {
    latest = items.map(asRow);
    draw(!fresh && !released && shown.length > 0 && (selection.any() || inUse(node)));
    fresh = released = false;
  }

  function draw(held) {
    const all = [...cards.values()];
    const heights = all.map(({ node: { style }, node }) =>
      held ? style.height || `${node.getBoundingClientRect().height}px` : "",
    );
    all.forEach((card, place) => (card.node.style.height = heights[place]));
    shown = held ? inPlace() : latest;
    if (!held) {
      lookedUp.clear();
      told = new Map(shown.flatMap((row) => row.members.map((member) => [member.id, { row, member }])));
    }
    node.hidden = !shown.length;
    node.classList.toggle("single", shown.length === 1);
    drawCards(shown.map((row) => ({ ...row, held, selected: selection.has(row) })));
    selection.show(shown);
    announce(held);
    pauseMoved();
  }

  /** The rows that are shown, as they now stand. A group neither gains members nor takes their changes as seen. */
  function inPlace() {
    const alarms = new Map(latest.map(({ alarm }) => [alarm.id, alarm]));
    const members = new Map(latest.flatMap((row) => row.members).map((member) => [member.id, member]));
    return shown.map((row) => {
      const { id } = row.alarm;
      const restated = (member) => ({ ...member, state: members.get(member.id)?.state });
      if (isGroup(row)) return { ...row, members: row.members.map(restated) };
      if (!alarms.has(id)) lookUp(id, members.get(id)?.revision ?? ownRevision(id));
      return asRow(alarms.get(id) ?? row.alarm);
    });
  }

  async function lookUp(id, revision) {
    if (lookedUp.get(id) === revision) return;
    lookedUp.set(id, revision);
    try {
      const alarm = await get(path`alarms/${id}`);
      shown = shown.map((row) => (keyOf(row) === id && row.alarm.revision < alarm.revision ? asRow(alarm) : row));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status !== 404) lookedUp.delete(id);
    }
  }

  function announce(held) {
    const idsOf = (rows) => rows.flatMap(({ members }) => members.map(({ id }) => id));
    // One that is announced again, or has got worse, is news too: its card may be out of sight, or in a group.
    function isNew(row, member) {
      if (!held || !AWAITING.includes(member.state)) return false;
      const before = told.get(member.id);
      if (!before) return true;
      const changed = member.state === "unacknowledged" && member.revision > knownRevision(before.member);
      return changed && gist(row, member) !== gist(before.row, before.member);
    }
    const arrivals = latest.map((row) => ({ ...row, members: row.members.filter((m) => isNew(row, m)), of: row }));
    const worst = arrivals.find(({ members }) => members.length);
    newsButton.hidden = !held || (!worst && String(idsOf(latest)) === String(idsOf(shown)));
    setAttribute(newsButton, "data-tone", worst?.alarm.kind);
    if (!worst) return drawNews({});
    const heading = count(idsOf(arrivals).length, "new alarm");
    const several = isGroup(worst) ? groupTitle(worst) : `On ${worst.members[0].asset}.`;
    drawNews({ kind: worst.alarm.kind, heading, sentence: isGroup(worst.of) ? several : sentenceOf(worst.alarm) });
  }

  /** Whatever moved them: a finger gives no warning, and the heading above the list can grow. */
  function pauseMoved() {
    const all = [...cards.values()];
    const places = all.map(({ node }) => node.offsetParent && node.getBoundingClientRect().bottom + scrollY);
    all.forEach((card, index) => {
      const moved = card.place === undefined || (card.place && Math.abs(card.place - places[index]) > SLIGHT_PX);
      card.node.classList.toggle("arrived", card.place === undefined);
      if (moved && !fresh) card.pause();
      card.place = places[index];
    });
  }

  function restart() {
    selection.clear();
    fresh = true;
  }

  // A press may come between two polls, and after something else on the page has pushed the cards.
  node.addEventListener("pointerdown", pauseMoved, { capture: true });
  let width;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width !== width) for (const card of cards.values()) card.node.style.height = "";
    width = contentRect.width;
  }).observe(news);
  return { node, show, restart };
}
