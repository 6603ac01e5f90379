// Giving an asset a baseline of its own, and taking it back. Each change asks first.

import { during, spanText, timeField } from "../charts/period.js";
import { LONG_TIMEOUT_MS, path, post, remove, upload } from "../page/api.js";
import { ask, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { needs, operatorName } from "../page/operator.js";
import { select } from "../page/parts.js";

const EFFECT = "It is then judged against those readings. No other asset changes, and you can undo it.";
const OVERRIDE = "It was healthy throughout: use these readings anyway";
const COLLECTED = 300; // readings, unless changed
const SOURCES = [
  ["recent", "Its past readings"],
  ["next", "Its next readings"],
  ["file", "A file"],
];

const reasonField = () => field("Reason (optional)", el("input", { name: "reason", maxlength: 2000 }));

function mark(asset, body, { reason, force }) {
  const signed = { ...body, reason, force: Boolean(force), by: operatorName() };
  return post(path`baselines/${asset}`, signed, { timeout: LONG_TIMEOUT_MS });
}

/** `recent()` gives the asset's count of `readings`, and the times `t` of those that are kept. */
export function newBaselineButton(spec, label, asset, recent) {
  async function submit(form) {
    const { source, since, until, next, file, reason, force } = form;
    if (source === "file") {
      const query = { name: file.name, reason, force: Boolean(force), by: operatorName() };
      await upload(path`baselines/${asset}`, file, query, "PUT");
    } else if (source === "next") {
      await mark(asset, { next: Number(next) }, form);
    } else {
      await mark(asset, { since: new Date(since), until: until ? new Date(until) : undefined }, form);
    }
    toast(source === "next" ? `Collecting the next readings of ${asset}.` : `${asset} has a new baseline.`);
  }

  function onclick() {
    const groups = sourceFields(recent());
    const source = select({ name: "source", onchange: show }, SOURCES);
    // A disabled group is neither checked nor sent.
    function show() {
      for (const [name, group] of Object.entries(groups))
        group.hidden = group.disabled = name !== source.value;
    }
    show();
    ask({
      title: `A baseline for ${asset}`,
      text: `Choose a period in which the machine is healthy. ${EFFECT}`,
      confirm: "Set baseline",
      override: OVERRIDE,
      fields: [field("Learn it from", source), Object.values(groups), reasonField()],
      submit,
    });
  }
  return el(spec, { onclick, ...needs("admin") }, label);
}

function sourceFields({ readings, t }) {
  // The oldest readings of a full trend will be gone by the time that the form is sent.
  const since = t[readings > t.length ? Math.floor(t.length / 4) : 0];
  const kept = "An earlier period is easier to choose on the charts, with Mark a period.";
  const next = el("input", {
    type: "number",
    name: "next",
    value: COLLECTED,
    min: 20,
    max: 2000,
    required: true,
  });
  const file = el("input", { type: "file", name: "file", required: true });
  return {
    recent: el(
      "fieldset",
      timeField("From", "since", since, { required: true, hint: kept }),
      timeField("Until (optional)", "until", null, { hint: "Empty for the latest reading." }),
    ),
    next: el("fieldset", field("How many", next, "Readings of a stopped machine do not count.")),
    file: el("fieldset", field("File of readings", file, "An export such as training takes, up to 16 MiB.")),
  };
}

/** `source` is `{alarm}`, or `{since, until}`. The asset's page opens afterwards. */
export function shiftBaselineButton(spec, asset, source) {
  const text = () => "For a healthy machine that reads differently, as after an overhaul.";
  const done = () => (location.hash = path`#/assets/${asset}`);
  return useButton(spec, asset, text, () => source, done);
}

/** `marked()` gives the period as a span. */
export function periodBaselineButton(asset, marked, done) {
  const text = () => `The machine must have been healthy from ${spanText(marked())}.`;
  return useButton("button", asset, text, () => during(marked()), done);
}

function useButton(spec, asset, text, source, done) {
  async function submit(form) {
    await mark(asset, source(), form);
    done();
    toast(`${asset} has a new baseline.`);
  }
  const dialog = () => ({
    title: `Make this the baseline of ${asset}?`,
    text: `${text()} ${EFFECT}`,
    confirm: "Set baseline",
    override: OVERRIDE,
    fields: reasonField(),
    submit,
  });
  return el(spec, { onclick: () => ask(dialog()), ...needs("admin") }, "Use as baseline…");
}

export function undoButton(asset, id, label, text) {
  const submit = ({ reason }) => remove(path`baselines/${asset}`, { id, reason, by: operatorName() });
  const onclick = () => ask({ title: `${label}?`, text, confirm: label, fields: reasonField(), submit });
  return el("button", { onclick, ...needs("admin") }, `${label}…`);
}
