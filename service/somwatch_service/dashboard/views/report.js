// Choosing a period, and getting its report.

import { download, openInTab, queryString, token } from "../page/api.js";
import { attempt, field } from "../page/dialog.js";
import { el, setText } from "../page/dom.js";
import { select } from "../page/parts.js";

const MONTHS = 13; // this one, and the year before it
const monthName = new Intl.DateTimeFormat("en-GB", { month: "long", year: "numeric" });
const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();

function periods() {
  const today = new Date();
  const months = Array.from({ length: MONTHS }, (_, back) => {
    const first = new Date(today.getFullYear(), today.getMonth() - back, 1);
    const value = `${first.getFullYear()}-${String(first.getMonth() + 1).padStart(2, "0")}`;
    return [value, monthName.format(first) + (back ? "" : ", so far")];
  });
  return [["7", "The last 7 days"], ["30", "The last 30 days"], ...months, ["dates", "Other dates…"]];
}

const dayAfter = (day) => new Date(Date.parse(day) + 86_400_000).toISOString().slice(0, 10);

export function reportView(page) {
  const day = (name) => el("input", { type: "date", name, max: "2999-12-30", value: page.query[name] });
  const period = select({ name: "period" }, periods(), page.query.period ?? "30");
  const [first, last] = [day("first"), day("last")];
  const asset = el("input", { name: "asset", value: page.query.asset, maxlength: 200, placeholder: "All" });
  const dates = el("div.dates", field("First day", first), field("Last day", last));
  const refusal = el("p.refusal", { role: "alert" });
  const refuse = (message) => setText(refusal, message);
  const save = el("button.primary", "Download");
  const open = el("a.button", { target: "_blank", onclick }, "Open in a new tab");
  const form = el(
    "form.panel.stack.report",
    { oninput: update, onsubmit },
    el("p", "Each asset's health, what was found and how early, time not watched, alarm load, and what to do next."),
    field("Period", period, `In the time zone ${timezone}.`),
    dates,
    field("Assets", asset, "A name, or a pattern such as Pump *."),
    refusal,
    el("div.buttons", save, open),
    el("small", "It is one file that needs nothing else. Mail it, or print it to PDF from the browser."),
  );

  function query() {
    const { value } = period;
    const custom = { since: first.value, until: last.value && dayAfter(last.value) };
    const span = value === "dates" ? custom : value.includes("-") ? { month: value } : { days: value };
    return { ...span, timezone, asset: asset.value.trim() };
  }

  function update() {
    first.required = last.required = period.value === "dates";
    dates.hidden = first.disabled = last.disabled = !first.required;
    last.min = first.value;
    open.href = `v1/report${queryString(query())}`;
    setText(refusal, "");
    page.setQuery({ first: "", last: "", ...Object.fromEntries(new FormData(form)) });
  }

  function onclick(event) {
    const valid = form.reportValidity();
    if (!valid || token()) event.preventDefault();
    if (valid && token()) attempt(() => openInTab("report", query()), refuse);
  }

  async function onsubmit(event) {
    event.preventDefault();
    const { month, days } = query();
    const name = month ?? (days ? `last-${days}-days` : `${first.value}-to-${last.value}`);
    save.disabled = true;
    setText(save, "Working…");
    await attempt(() => download("report", query(), `somwatch-report-${name}.html`), refuse);
    save.disabled = false;
    setText(save, "Download");
  }

  update();
  queueMicrotask(page.reveal);
  return [el("div.heading", el("h1", "Report")), form];
}
