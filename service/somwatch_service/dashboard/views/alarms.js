// The three lists of alarms: the open ones, the history, and the journal of every change.

import { SOUNDING } from "../alarms/actions.js";
import { ALARM_STATES, alarmList } from "../alarms/card.js";
import { EVENTS, journalTable } from "../alarms/journal.js";
import { download, get, queryString } from "../page/api.js";
import { attempt } from "../page/dialog.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { empty, select } from "../page/parts.js";
import { refresh } from "../page/poll.js";
import { CONDITIONS } from "../page/states.js";

const TABS = {
  "#/alarms": "Open",
  "#/alarms/history": "History",
  "#/alarms/journal": "Journal",
  "#/alarms/receivers": "Receivers",
};
const KINDS = ["fault", "unknown", "drift", "sensor", "no_data"].map((kind) => [kind, CONDITIONS[kind]]);
const PAGE_SIZE = 100;

export const openAlarmsView = (page) => listView(page, "#/alarms", false);
export const alarmHistoryView = (page) => listView(page, "#/alarms/history", true);

function listView(page, tab, all) {
  const list = alarmList();
  const nothing = empty();
  const pages = pager(page, tab);
  const states = Object.entries(ALARM_STATES).filter(([state]) => all || state !== "normal");

  page.poll(all ? 2000 : 500, async () => {
    const { asset, kind, state, cursor } = page.query;
    const { alarms, next } = await get("alarms", { all, asset, kind, state, cursor, limit: PAGE_SIZE });
    list.show(all ? alarms : alarms.sort((a, b) => urgency(a) - urgency(b)));
    pages.show(next);
    nothing.hidden = alarms.length > 0;
    setText(
      nothing,
      asset || kind || state ? "No alarm matches." : all ? "No alarm is on record." : "No open alarms.",
    );
  });

  const filters = [
    typed(page, "asset", "Asset's full name"),
    chosen(page, "kind", "Any kind", KINDS),
    chosen(page, "state", "Any state", states),
  ];
  return [heading(tab, filters), list.node, nothing, pages.node];
}

// Acknowledging does not change the order, or the next click would land on another alarm.
function urgency({ state, kind }) {
  const kinds = Object.keys(CONDITIONS);
  return SOUNDING.includes(state) ? kinds.indexOf(kind) : kinds.length;
}

export function journalView(page) {
  const tab = "#/alarms/journal";
  const body = el("section.panel.flush");
  const draw = whenChanged(body, journalTable);
  const pages = pager(page, tab);
  function wanted() {
    const { asset, action, by } = page.query;
    return { asset, action, by, baselines: true };
  }

  page.poll(2000, async () => {
    const { events, baselines, next } = await get("history", {
      ...wanted(),
      cursor: page.query.cursor,
      limit: PAGE_SIZE,
    });
    draw([...events, ...baselines].sort((a, b) => Date.parse(b.at) - Date.parse(a.at)));
    pages.show(next);
  });

  const filters = [
    typed(page, "asset", "Asset's full name"),
    typed(page, "by", "Operator's name"),
    chosen(page, "action", "Any change", Object.entries(EVENTS)),
    el(
      "button",
      { onclick: () => attempt(() => download("history.csv", wanted(), "alarm-journal.csv")) },
      "Export CSV",
    ),
  ];
  return [heading(tab, filters), body, pages.node];
}

export function heading(tab, filters) {
  const link = ([href, label]) => el("a", { href, "aria-current": href === tab && "page" }, label);
  const tabs = el("nav.switcher", { "aria-label": "Alarm lists" }, Object.entries(TABS).map(link));
  return el("div.heading", el("h1", "Alarms"), tabs, el("div.tools", filters));
}

function filterOn(page, name) {
  return ({ target }) => {
    page.setQuery({ [name]: target.value, cursor: "" });
    refresh();
  };
}

function typed(page, name, label) {
  const attributes = { type: "search", placeholder: label, "aria-label": label, maxlength: 200 };
  return el("input", { ...attributes, value: page.query[name], oninput: filterOn(page, name) });
}

function chosen(page, name, any, options) {
  return select(
    { "aria-label": `Filter by ${name}`, onchange: filterOn(page, name) },
    [["", any], ...options],
    page.query[name],
  );
}

function pager(page, tab) {
  const node = el("nav.buttons", { "aria-label": "Pages" });
  const draw = whenChanged(node, ([query, next]) => {
    const link = (cursor, label) => el("a.button", { href: tab + queryString({ ...query, cursor }) }, label);
    return [query.cursor && link("", "Newest"), next && link(next, "Older")];
  });
  return { node, show: (next) => draw([page.query, next]) };
}
