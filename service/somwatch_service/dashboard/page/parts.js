// Small pieces of layout that several views use.

import { path } from "./api.js";
import { el, setAttribute } from "./dom.js";
import { icon } from "./icons.js";

export function panel(title, ...content) {
  return el("section.panel", el("header", el("h2", title)), content);
}

export const assetLink = (name) => el("a", { href: path`#/assets/${name}` }, name);

export function modelLink(reference, text) {
  const [name, version] = reference.split(":");
  return el("a", { href: path`#/models/${name}/${version}` }, text ?? `${name}, version ${version}`);
}

export const empty = (...content) => el("p.empty", content);

/** Something to know before reading on, with any buttons that answer it. */
export function notice(tone, mark, content, ...buttons) {
  return el("div.notice", { "data-tone": tone }, icon(mark), el("p", content), el("div.buttons", buttons));
}

/** Named values, from `[name, value]` pairs. A pair with no value is left out. */
export function facts(pairs) {
  const items = pairs
    .filter(([, value]) => value)
    .map(([name, value]) => el("div", el("dt", name), el("dd", value)));
  return el("dl.facts", items);
}

/** A table of rows of cells, or the sentence `whenEmpty`. On a phone each row becomes a block. */
export function table(headings, rows, whenEmpty) {
  if (!rows.length) return empty(whenEmpty);
  const head = el(
    "tr",
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  const cell = (content, column) => el("td", { "data-heading": headings[column] }, content);
  return el(
    "table.table",
    el("thead", head),
    el(
      "tbody",
      rows.map((row) => el("tr", row.map(cell))),
    ),
  );
}

/** A drop-down list of `[value, label]` pairs. */
export function select(attributes, options, chosen) {
  const option = ([value, label]) => el("option", { value, selected: value === chosen }, label);
  return el("select", attributes, options.map(option));
}

/** A row of buttons for `[value, label]` pairs, of which at most one is pressed. */
export function switcher(label, options, chosen, onChoose) {
  const buttons = options.map(([value, text]) => el("button", { onclick: () => choose(value) }, text));
  const press = (value) => {
    buttons.forEach((button, index) =>
      setAttribute(button, "aria-pressed", String(options[index][0] === value)),
    );
  };
  function choose(value) {
    press(value);
    onChoose(value);
  }
  press(chosen);
  return { node: el("div.switcher", { role: "group", "aria-label": label }, buttons), press };
}

/** A thin bar, with `set(share)` from 0 to 1. It repeats a number beside it, so screen readers skip it. */
export function meter(initial = 0) {
  const bar = el("i");
  const set = (share) => (bar.style.scale = `${Math.min(Math.max(share ?? 0, 0), 1).toFixed(2)} 1`);
  set(initial);
  return { node: el("span.meter", { "aria-hidden": "true" }, bar), set };
}
