// The period that the charts show. It is kept in the address, as `range`, or as `since` and `until`.

import { field } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { moment } from "../page/format.js";
import { isoTime, seconds } from "./series.js";

const [HOUR_S, DAY_S] = [3600, 86400];
const [SHORTEST_S, LONGEST_S] = [5, 3660 * DAY_S];

/** Each ends at the present. The first is the latest readings, however long they took. */
export const RANGES = [
  ["", "Live"],
  ["1h", "1 h", HOUR_S],
  ["6h", "6 h", 6 * HOUR_S],
  ["24h", "24 h", DAY_S],
  ["7d", "7 d", 7 * DAY_S],
  ["30d", "30 d", 30 * DAY_S],
  ["1y", "Year", 365 * DAY_S],
];

/** `onChange()` is called after each change. */
export function chosenPeriod(page, onChange) {
  function change(query) {
    page.setQuery({ since: "", until: "", ...query });
    onChange();
  }
  const range = () => RANGES.find(([name]) => name === page.query.range) ?? RANGES[0];
  return {
    /** The range's name, and its length in seconds unless it is live. */
    range: () => ({ name: range()[0], length: range()[2] }),

    /** `[from, to]` in epoch seconds while a period takes the range's place, or else null. */
    fixed() {
      const [from, to] = [page.query.since, page.query.until].map(seconds);
      return from < to ? [from, to] : null;
    },
    choose: (name) => change({ range: name }),
    fix(span) {
      const [since, until] = span.map((time) => isoTime(Math.round(time)).replace(".000", ""));
      change({ since, until });
    },
    reset: () => change({}),
  };
}

/** A span that is `factor` times as long, with the time `about` in the same place, and within `bounds`. */
export function zoomed([from, to], factor, about, bounds) {
  const length = Math.min(Math.max(factor * (to - from), SHORTEST_S), LONGEST_S);
  const start = about - (length * (about - from)) / (to - from);
  return within([start, start + length], bounds);
}

/** A span moved by a share of its length. */
export function panned([from, to], share, bounds) {
  return within([from + share * (to - from), to + share * (to - from)], bounds);
}

function within([from, to], [first, last]) {
  const start = Math.max(Math.min(from, last - (to - from)), first);
  return [start, Math.min(start + (to - from), last)];
}

/** As in "4 Jan 2027, 10:00 to 12:30". Seconds are given only where they matter. */
export function spanText([from, to]) {
  const [start, end] = [from, to].map((time) => moment(time).slice(0, to - from < 600 ? undefined : -3));
  const [day] = start.split(", ");
  return `${start} to ${end.replace(`${day}, `, "")}`;
}

/** A form's field for a time, in the browser's zone. `seconds` reads its value. */
export function timeField(label, name, time, { hint, ...more } = {}) {
  const input = el("input", { type: "datetime-local", step: 1, name, max: "9999-12-31T00:00", ...more });
  if (time != null) input.value = localTime(time);
  return field(label, input, hint);
}

/** Epoch seconds as such a field holds them. */
export function localTime(time) {
  const date = new Date(1000 * time);
  return new Date(date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19);
}

/** A span as the service takes it, in whole seconds, and with any reading at either end inside it. */
export const during = ([from, to]) => ({
  since: isoTime(Math.floor(from)),
  until: isoTime(Math.floor(to) + 1),
});

/** Fields `since` and `until`, which a form accepts only in that order. */
export function spanFields([from, to]) {
  const fields = [
    timeField("From", "since", Math.floor(from), { required: true }),
    timeField("To", "until", Math.ceil(to), { required: true }),
  ];
  const [since, until] = fields.map((node) => node.control);
  const check = () => {
    until.setCustomValidity(
      seconds(until.value) <= seconds(since.value) ? "This must be after the start." : "",
    );
  };
  for (const node of fields) node.addEventListener("input", check);
  return fields;
}
