// The three lists of alarms: the open ones, the history, and the journal of every change.

import { ALARM_STATES } from "../alarms/card.js";
import { filterControls, sharedFilter, sharedQuery } from "../alarms/filters.js";
import { EVENTS, journalTable } from "../alarms/journal.js";
import { alarmList } from "../alarms/list.js";
import { OUTCOMES } from "../alarms/notes.js";
import { download, forExcel, get, queryString } from "../page/api.js";
import { attempt } from "../page/dialog.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { words } from "../page/format.js";
import { empty } from "../page/parts.js";
import { CONDITIONS } from "../page/states.js";

const [OPEN, HISTORY, JOURNAL] = ["#/alarms", "#/alarms/history", "#/alarms/journal"];
const TABS = { [OPEN]: "Open", [HISTORY]: "History", [JOURNAL]: "Journal", "#/alarms/receivers": "Receivers" };
const KINDS = ["fault", "unknown", "no_data", "drift", "sensor"].map((kind) => [kind, CONDITIONS[kind]]);
const SEARCH = { timeout: 30_000 }; // one that finds little reads all that is on record

export const openAlarmsView = (page) => listView(page, OPEN, 500, openAlarms);
export const alarmHistoryView = (page) => listView(page, HISTORY, 2000, pastAlarms);

async function openAlarms({ each, ...query }) {
  const reply = await get(each ? "alarms" : "alarms/groups", { ...alarmFilter(query), order: each && "worst" });
  return [reply.alarms ?? reply.groups, reply.next];
}

async function pastAlarms(query) {
  const { alarms, next } = await get("alarms", { ...alarmFilter(query), all: true }, SEARCH);
  return [alarms, next];
}

function alarmFilter({ kind, fault, state, outcome, cursor, ...query }) {
  const standing = state === "awaiting" ? { awaiting: true } : { state };
  return { ...sharedFilter(query), kind, fault, outcome, cursor, ...standing };
}

function listView(page, tab, everyMs, fetchPage) {
  const list = alarmList();
  const nothing = empty();
  const past = tab === HISTORY;
  const pages = pager(page, tab, past ? ["Newest", "Older"] : ["Worst", "Next page"]);

  pollFiltered(page, everyMs, fetchPage, ([items, next]) => {
    list.show(items);
    pages.show(next);
    nothing.hidden = !list.node.hidden;
    const unfiltered = past ? "No alarm is on record." : "No open alarms.";
    setText(nothing, queryString(alarmFilter(page.query)) ? "No alarm matches." : unfiltered);
  });

  const filter = filterControls(page, () => {
    list.restart();
    keepFilter(top, page);
  });
  const states = Object.entries(ALARM_STATES).filter(([state]) => past || state !== "normal");
  const top = heading(tab, [
    filter.given("asset", "Asset"),
    filter.given("fault", "Fault", words),
    filter.search(),
    past && filter.days(),
    filter.choice("kind", "Filter by kind", [["", "Any kind"], ...KINDS]),
    filter.choice("state", "Filter by state", [["", "Any state"], ["awaiting", "To acknowledge"], ...states]),
    past && filter.choice("outcome", "Filter by outcome", [["", "Any outcome"], ...Object.entries(OUTCOMES)]),
    !past && filter.choice("each", "Grouping", [["", "Grouped"], ["1", "Each alarm"]]),
  ]);
  keepFilter(top, page);
  return [top, list.node, nothing, pages.node];
}

export function journalView(page) {
  const body = el("section.panel.flush.journal");
  const draw = whenChanged(body, journalTable);
  const pages = pager(page, JOURNAL, ["Newest", "Older"]);
  const wanted = ({ action, by, ...query }) => ({ ...sharedFilter(query), action, by, baselines: true });
  const fetchPage = (query) => get("history", { ...wanted(query), cursor: query.cursor }, SEARCH);

  pollFiltered(page, 2000, fetchPage, ({ events, baselines, next }) => {
    draw([...events, ...baselines].sort((a, b) => Date.parse(b.at) - Date.parse(a.at)));
    pages.show(next);
  });

  const save = () => download("history.csv", { ...wanted(page.query), ...forExcel() }, "alarm-journal.csv");
  const filter = filterControls(page, () => keepFilter(top, page));
  const top = heading(JOURNAL, [
    filter.given("asset", "Asset"),
    filter.given("by", "By"),
    filter.search(),
    filter.days(),
    filter.choice("action", "Filter by change", [["", "Any change"], ...Object.entries(EVENTS)]),
    el("button", { onclick: () => attempt(save) }, "Export CSV"),
  ]);
  keepFilter(top, page);
  return [top, body, pages.node];
}

/** Poll `fetchPage(query)`, and `draw` only a reply that is for the filter as it still is. */
function pollFiltered(page, everyMs, fetchPage, draw) {
  page.poll(everyMs, async () => {
    const asked = queryString(page.query);
    const reply = await fetchPage({ ...page.query });
    if (asked === queryString(page.query)) draw(reply);
  });
}

export function heading(tab, filters) {
  const link = ([href, label]) => el("a", { href, "aria-current": href === tab && "page" }, label);
  const tabs = el("nav.switcher", { "aria-label": "Alarm lists" }, Object.entries(TABS).map(link));
  return el("div.heading", el("h1", "Alarms"), tabs, filters && el("div.tools.filters", filters));
}

/** A filter goes along to History and Journal. Never to the open alarms, where it could hide one. */
function keepFilter(top, page) {
  for (const tab of [HISTORY, JOURNAL]) {
    top.querySelector(`nav a[href^="${tab}"]`).href = tab + queryString(sharedQuery(page.query));
  }
}

function pager(page, tab, [first, later]) {
  const node = el("nav.buttons", { "aria-label": "Pages" });
  const draw = whenChanged(node, ([query, next]) => {
    const link = (cursor, label) => el("a.button", { href: tab + queryString({ ...query, cursor }) }, label);
    return [query.cursor && link("", first), next && link(next, later)];
  });
  return { node, show: (next) => draw([page.query, next]) };
}
