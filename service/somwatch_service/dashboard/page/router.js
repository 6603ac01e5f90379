// Views by URL. The part after # is a path and a query, as in #/assets/Pump%203?layer=hits.

import { queryString } from "./api.js";
import { el, fill, setAttribute, setText } from "./dom.js";
import { reportPoll, setHeading } from "./liveness.js";
import { empty } from "./parts.js";
import { poll } from "./poll.js";

const main = document.getElementById("view");
const places = new Map(); // by entry of the browser's history: where the reader was in its view
let leaving = new AbortController();
let place;

/** Each route's `view(page, ...names)` gives its nodes. A "*" in its path matches one name. */
export function startRouter(routes) {
  history.scrollRestoration = "manual"; // the browser would try before the view has its data
  // popstate comes with the change of address, and hashchange some time later. In between, the old view
  // would still take input, and put its own address back.
  addEventListener("popstate", () => {
    // Back is how a phone leaves a dialog, which must not go on to act for a view that is gone.
    for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
    rememberPlace();
    show(routes);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  addEventListener("rolechange", () => {
    rememberPlace();
    show(routes);
  });
  document.getElementById("skip").addEventListener("click", () => main.focus());
  show(routes);
}

const tableRows = () => [...main.querySelectorAll("tbody tr")];

function rememberPlace() {
  if (main.querySelector(":scope > .loading")) return; // it was left before it could be restored
  place.top = scrollY;
  place.link = main.contains(document.activeElement) && document.activeElement.getAttribute("href");
  // Rows that are out of sight have only a guessed height, so a list's place is kept by one that is in it.
  const row = document.elementFromPoint(innerWidth / 2, innerHeight / 2)?.closest("tbody tr");
  place.row = row && [tableRows().indexOf(row), row.getBoundingClientRect().top];
}

function restorePlace({ top, link, row }) {
  if (top) scrollTo(0, top);
  const same = top && row && tableRows()[row[0]];
  if (same) scrollBy(0, same.getBoundingClientRect().top - row[1]);
  if (link) main.querySelector(`a[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true });
}

function currentPlace() {
  if (!history.state) history.replaceState({ entry: Math.random() }, "");
  if (!places.has(history.state.entry)) places.set(history.state.entry, {});
  return places.get(history.state.entry);
}

function show(routes) {
  place = currentPlace();
  leaving.abort();
  leaving = new AbortController();
  reportPoll("view", null);

  const [, address, search] = location.hash.match(/^#?\/?([^?]*)(.*)$/);
  const segments = address.split("/").filter(Boolean).map(decode);
  const matches = (part, index) => part === "*" || part === segments[index];
  const route = routes.find(({ path }) => path.length === segments.length && path.every(matches));
  for (const link of document.querySelectorAll("[data-section]")) {
    setAttribute(link, "aria-current", link.dataset.section === route?.section && "page");
  }
  const names = segments.filter((_, index) => route?.path[index] === "*");
  const missing = el("p.empty", { hidden: true });
  const content = el(
    "div.stack.loading",
    (route?.view ?? lostView)(newPage(address, search, settle, reveal), ...names),
  );
  fill(main, missing, content);
  if (!route) settle(null);
  setHeading(content.querySelector("h1").textContent);

  // A view appears with its first data, so that an empty one never passes for a quiet plant.
  function settle(error) {
    const gone = [400, 404, 422].includes(error?.status);
    reportPoll("view", gone ? null : error);
    if (!error) reveal();
    if (gone) setText(missing, error.message);
    if (gone || !error) [missing.hidden, content.hidden] = [!gone, gone];
  }

  function reveal() {
    if (!content.isConnected || !content.classList.contains("loading")) return;
    content.classList.remove("loading");
    restorePlace(place);
  }
}

function newPage(address, search, report, reveal) {
  const { signal } = leaving;
  const query = Object.fromEntries(new URLSearchParams(search));
  return {
    signal,
    query,
    /** What the view notes here, it gets again when the reader comes back. */
    place,
    /** Show the view without waiting for a poll to succeed. */
    reveal,
    /** Keep a choice in the URL, without a new entry in the browser's history. */
    setQuery(changes) {
      if (signal.aborted) return; // the address is another view's now
      history.replaceState(history.state, "", `#/${address}${queryString(Object.assign(query, changes))}`);
    },
    /** Run `task` for as long as the view is shown. */
    poll: (everyMs, task) => void poll(task, { everyMs, report, signal }),
  };
}

function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // a stray % typed by hand
  }
}

function lostView() {
  return [
    el("h1", "No such page"),
    empty("Nothing lives at this address. ", el("a", { href: "#/" }, "See the fleet.")),
  ];
}
