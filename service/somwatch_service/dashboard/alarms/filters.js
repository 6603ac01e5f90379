// The controls that narrow a list of alarms or events. Each keeps its choice in the URL.

import { el } from "../page/dom.js";
import { select } from "../page/parts.js";
import { refresh } from "../page/poll.js";

/** The part of a page's query that History and Journal have in common. */
export const sharedQuery = ({ search, asset, from, to }) => ({ search, asset, from, to });

/** The same, as the service takes it. Days are the browser's, and both ends count. */
export function sharedFilter({ search, asset, from, to }) {
  // A year that is half typed is no date yet.
  const moment = (day, time) => (/^[12]\d{3}-/.test(day ?? "") ? new Date(`${day}T${time}`).toJSON() : "");
  return { search, asset, since: moment(from, "00:00"), until: moment(to, "23:59:59.999") };
}

/** `changed()` is called after each change, before the list is fetched again. */
export function filterControls(page, changed) {
  function set(name, value) {
    page.setQuery({ [name]: value, cursor: "" });
    changed();
    refresh();
  }
  const setter = (name) => (event) => set(name, event.target.value);
  const input = (name, attributes) => el("input", { ...attributes, value: page.query[name], oninput: setter(name) });

  return {
    search() {
      const label = "Asset, fault or person";
      return input("search", { type: "search", placeholder: label, "aria-label": label, maxlength: 200 });
    },
    days() {
      const day = (name, label) => el("label.day", label, input(name, { type: "date" }));
      return [day("from", "From"), day("to", "To")];
    },
    choice(name, label, options) {
      return select({ "aria-label": label, onchange: setter(name) }, options, page.query[name]);
    },
    /** A filter that came with a link must be seen, and can be taken off. */
    given(name, label, worded = String) {
      function onclick({ currentTarget }) {
        currentTarget.remove();
        set(name, "");
      }
      const text = `${label}: ${worded(page.query[name])}`;
      return page.query[name] && el("button.given", { onclick, title: "Remove this filter" }, el("span", text), "×");
    },
  };
}
