// Every asset, worst first.

import { matcher } from "../fleet/row.js";
import { fleetTable } from "../fleet/table.js";
import { get } from "../page/api.js";
import { el, keyedList, setAttribute, setText } from "../page/dom.js";
import { count, number } from "../page/format.js";
import { icon } from "../page/icons.js";
import { inTrouble } from "../page/liveness.js";
import { empty } from "../page/parts.js";
import { asCondition, CONDITIONS } from "../page/states.js";

const ALWAYS_COUNTED = ["fault", "no_data", "drift", "normal"];
const ROWS_AT_ONCE = 100;

let known; // the last reply, which outlives the view so that it can be shown while the service is gone
addEventListener("rolechange", () => (known = undefined));

export function fleetView(page) {
  page.place.rows ??= ROWS_AT_ONCE;
  const total = el("span.quiet");
  const tiles = el("div.tiles", { role: "group", "aria-label": "Show one state" });
  const table = fleetTable();
  const nothing = empty();
  const more = el("button.more", { onclick: showMore });
  const search = el("input", {
    type: "search",
    placeholder: "Search the fleet",
    "aria-label": "Search the fleet",
    "aria-keyshortcuts": "/",
    value: page.query.q,
    oninput: () => narrow({ q: search.value }),
  });
  const showTiles = keyedList(
    tiles,
    ({ condition }) => condition,
    ({ condition }) => {
      return stateTile(condition, () => narrow({ state: page.query.state === condition ? "" : condition }));
    },
  );

  function narrow(filters) {
    page.setQuery(filters);
    page.place.rows = ROWS_AT_ONCE;
    draw();
  }

  function showMore() {
    page.place.rows += ROWS_AT_ONCE;
    draw();
  }

  function draw() {
    if (!known) return;
    const { q = "", state } = page.query;
    const [{ assets, states, now, receivedAt }, limit] = [known, page.place.rows];
    const matches = matcher(q, Date.parse(now) + Date.now() - receivedAt);
    const found = assets.filter((asset) => (!state || isIn(asset, state)) && matches(asset));
    const counts = Object.keys(states).map((name) => {
      const condition = asCondition(name);
      const amount = assets.filter((asset) => isIn(asset, condition)).length;
      return { condition, amount, pressed: condition === state };
    });
    showTiles(
      counts.filter(
        ({ condition, amount, pressed }) => amount || pressed || ALWAYS_COUNTED.includes(condition),
      ),
    );
    table.show(found.slice(0, limit).map((asset) => ({ ...asset, now, receivedAt })));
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

  function showLastKnown() {
    draw();
    if (known) page.reveal();
  }

  if (inTrouble()) queueMicrotask(showLastKnown);
  page.poll(400, async () => {
    try {
      known = { ...(await get("assets")), receivedAt: Date.now() };
    } finally {
      showLastKnown();
    }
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
    el("section.panel.flush", table.node, nothing, more),
  ];
}

/** A silent fault is among the faults, and among the silent too: "No data 0" must mean that all are watched. */
function isIn({ standing: { state, blind } }, condition) {
  return asCondition(state) === condition || blind === condition;
}

function focusOnSlash(event, search) {
  if (event.key !== "/" || event.target.closest("input, dialog")) return;
  event.preventDefault();
  search.focus();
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
