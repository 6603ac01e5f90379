// Views by URL. The part after # is a path and a query, as in #/assets/Pump%203?layer=hits.

import { queryString } from "./api.js";
import { el, fill, setAttribute, setText } from "./dom.js";
import { reportPoll, setHeading } from "./liveness.js";
import { empty } from "./parts.js";
import { poll } from "./poll.js";

const main = document.getElementById("view");
let leaving = new AbortController();

/** Each route's `view(page, ...names)` gives its nodes. A "*" in its path matches one name. */
export function startRouter(routes) {
  // popstate comes with the change of address, and hashchange some time later. In between, the old view
  // would still take input, and put its own address back.
  addEventListener("popstate", () => {
    show(routes);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  });
  addEventListener("rolechange", () => show(routes));
  document.getElementById("skip").addEventListener("click", () => main.focus());
  show(routes);
}

function show(routes) {
  leaving.abort();
  leaving = new AbortController();
  reportPoll("view", null);

  const [, place, search] = location.hash.match(/^#?\/?([^?]*)(.*)$/);
  const segments = place.split("/").filter(Boolean).map(decode);
  const matches = (part, index) => part === "*" || part === segments[index];
  const route = routes.find(({ path }) => path.length === segments.length && path.every(matches));
  for (const link of document.querySelectorAll("[data-section]")) {
    setAttribute(link, "aria-current", link.dataset.section === route?.section && "page");
  }
  const names = segments.filter((_, index) => route?.path[index] === "*");
  const missing = el("p.empty", { hidden: true });
  const content = el(
    "div.stack.loading",
    (route?.view ?? lostView)(newPage(place, search, settle), ...names),
  );
  if (!route) settle(null);
  fill(main, missing, content);
  setHeading(content.querySelector("h1").textContent);

  // A view appears with its first data, so that an empty one never passes for a quiet plant.
  function settle(error) {
    const gone = [400, 404, 422].includes(error?.status);
    reportPoll("view", gone ? null : error);
    if (!error) content.classList.remove("loading");
    if (gone) setText(missing, error.message);
    if (gone || !error) [missing.hidden, content.hidden] = [!gone, gone];
  }
}

function newPage(place, search, report) {
  const { signal } = leaving;
  const query = Object.fromEntries(new URLSearchParams(search));
  return {
    signal,
    query,
    /** Keep a choice in the URL, without a new entry in the browser's history. */
    setQuery(changes) {
      if (signal.aborted) return; // the address is another view's now
      history.replaceState(null, "", `#/${place}${queryString(Object.assign(query, changes))}`);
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
