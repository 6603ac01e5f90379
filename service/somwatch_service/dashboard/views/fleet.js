// Every asset, worst first.

import { ALARM_STATES } from "../alarms/card.js";
import { get } from "../page/api.js";
import { el, keyedList, setAttribute, setText, whenChanged } from "../page/dom.js";
import { age, byName, capital, count, number, percent, timeToFault, words } from "../page/format.js";
import { icon } from "../page/icons.js";
import { assetLink, empty, meter } from "../page/parts.js";
import { BLIND, badge, conditionOf, CONDITIONS, needsBaseline } from "../page/states.js";

const HEADINGS = ["State", "Asset", "Likely fault", "Progress", "Time to fault", "Alarm", "Last data"];
const ORDER = Object.keys(CONDITIONS);
const ALWAYS_COUNTED = ["fault", "no_data", "drift", "normal"];
const ROWS_AT_ONCE = 100;
const ALARMS_EVERY = 3; // polls, since in a flood that reply is large

export function fleetView(page) {
  let assets = [];
  let alarms = new Map();
  let polls = 0;
  let limit = ROWS_AT_ONCE;
  const total = el("span.quiet");
  const tiles = el("div.tiles", { role: "group", "aria-label": "Show one state" });
  const rows = el("tbody");
  const head = el(
    "thead",
    el(
      "tr",
      HEADINGS.map((heading) => el("th", { scope: "col" }, heading)),
    ),
  );
  const nothing = empty();
  const more = el("button.more", { onclick: showMore });
  const search = el("input", {
    type: "search",
    placeholder: "Search assets and faults",
    "aria-label": "Search assets and faults",
    "aria-keyshortcuts": "/",
    value: page.query.q,
    oninput: () => narrow({ q: search.value }),
  });
  const showRows = keyedList(rows, ({ asset }) => asset, assetRow);
  const showTiles = keyedList(
    tiles,
    ({ condition }) => condition,
    ({ condition }) => {
      return stateTile(condition, () => narrow({ state: page.query.state === condition ? "" : condition }));
    },
  );

  function narrow(filters) {
    page.setQuery(filters);
    limit = ROWS_AT_ONCE;
    draw();
  }

  function showMore() {
    limit += ROWS_AT_ONCE;
    draw();
  }

  function draw() {
    const { q = "", state } = page.query;
    const terms = words(q).toLowerCase().split(" ");
    const found = assets.filter((asset) => {
      return (!state || asset.condition === state) && terms.every((term) => asset.text.includes(term));
    });
    const counts = ORDER.map((condition) => {
      const amount = assets.filter((asset) => asset.condition === condition).length;
      return { condition, amount, pressed: condition === state };
    });
    showTiles(
      counts.filter(
        ({ condition, amount, pressed }) => amount || pressed || ALWAYS_COUNTED.includes(condition),
      ),
    );
    showRows(found.slice(0, limit));
    setText(
      total,
      (found.length < assets.length ? `${number(found.length)} of ` : "") + count(assets.length, "asset"),
    );
    setText(
      nothing,
      assets.length ? "No asset matches." : "No readings yet. An asset appears here with its first one.",
    );
    setText(more, `Show more (${number(found.length - limit)} left)`);
    nothing.hidden = found.length > 0;
    more.hidden = found.length <= limit;
  }

  page.poll(400, async () => {
    if (polls++ % ALARMS_EVERY === 0) {
      alarms = Map.groupBy((await get("alarms", { limit: 1000 })).alarms, ({ asset }) => asset);
    }
    const reply = await get("assets");
    assets = reply.assets
      .map((asset) => summarise(asset, alarms.get(asset.asset) ?? [], reply.now))
      .sort(worstFirst);
    draw();
  });

  // Rows are added as the end of the list comes near, so a large fleet costs no more to draw than a small one.
  const nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && showMore(), {
    rootMargin: "800px",
  });
  nearEnd.observe(more);
  page.signal.addEventListener("abort", () => nearEnd.disconnect());
  addEventListener("keydown", (event) => focusOnSlash(event, search), { signal: page.signal });

  return [
    el("div.heading", el("h1", "Fleet"), total, el("div.tools", search)),
    tiles,
    el("section.panel.flush", el("table.table.fleet", head, rows), nothing, more),
  ];
}

function focusOnSlash(event, search) {
  if (event.key !== "/" || event.target.closest("input, dialog")) return;
  event.preventDefault();
  search.focus();
}

function summarise(asset, alarms, now) {
  const { condition, fault: current } = conditionOf(asset, alarms);
  // An asset that falls silent in a fault still has that fault.
  const fault = current || alarms.find((alarm) => alarm.active && !alarm.past && alarm.kind === "fault")?.fault;
  const alarm = Object.keys(ALARM_STATES).find((wanted) => alarms.some(({ state }) => state === wanted));
  const strange = !BLIND.includes(condition) && asset.verdict.unfamiliar;
  const remark = [
    !asset.verdict && asset.ignored.length && "No name matches the model",
    needsBaseline(asset) && "Needs a baseline",
    strange && `Unfamiliar ${words(strange)}`,
  ].find(Boolean) ?? "";
  const text = words(`${asset.asset} ${fault ?? ""} ${CONDITIONS[condition]} ${remark}`).toLowerCase();
  const drift = condition === "drift" ? asset.verdict : {};
  // One odd reading must not make a row jump from under the pointer.
  const rank = ORDER.indexOf(condition === "watch" ? "normal" : condition);
  return { ...asset, now, alarm, condition, fault, remark, text, drift, rank };
}

// Within a state, by name and not by score, so that rows keep still.
function worstFirst(a, b) {
  const soonest = ({ drift }) => drift.drift_eta_s ?? Number.MAX_VALUE;
  return a.rank - b.rank || soonest(a) - soonest(b) || byName(a.asset, b.asset);
}

function stateTile(condition, onclick) {
  const figure = el("strong");
  const node = el("button.tile", { onclick }, el("span", icon(condition), CONDITIONS[condition]), figure);
  function update({ amount, pressed }) {
    setText(figure, number(amount));
    setAttribute(node, "data-tone", amount ? condition : "normal");
    setAttribute(node, "aria-pressed", String(pressed));
  }
  return { node, update };
}

function assetRow({ asset: name }) {
  const [state, cause, alarm, seen] = [el("td"), el("td"), el("td"), el("td")];
  const [share, likely, range] = [el("span"), el("span"), el("small")];
  const bar = meter();
  const cells = [
    state,
    el("th", { scope: "row" }, assetLink(name)),
    cause,
    el("td", bar.node, share),
    el("td", likely, range),
    alarm,
    seen,
  ];
  const node = el("tr", cells);
  const drawState = whenChanged(state, badge);
  const drawCause = whenChanged(cause, ([fault, remark]) => [
    fault && el("span", fault),
    remark && el("span.remark", remark),
  ]);

  function update(asset) {
    const eta = timeToFault(asset.drift);
    const sensor = asset.condition === "sensor" && asset.verdict.faulty_sensor;
    setAttribute(node, "data-tone", asset.condition);
    drawState(asset.condition);
    drawCause([capital(words(asset.fault || sensor || "")), asset.remark]);
    setAttribute(bar.node, "hidden", asset.drift.drift_progress == null);
    bar.set(asset.drift.drift_progress);
    setText(share, asset.drift.drift_progress == null ? "" : percent(asset.drift.drift_progress));
    setText(likely, eta.likely);
    setText(range, asset.condition === "drift" && !eta.likely ? "no forecast" : eta.range);
    setText(alarm, ALARM_STATES[asset.alarm] ?? "");
    alarm.classList.toggle("new", asset.alarm === "unacknowledged");
    setText(seen, age(asset.heard_at, asset.now));
  }
  return { node, update };
}
