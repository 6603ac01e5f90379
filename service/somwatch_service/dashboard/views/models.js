// Every model, its versions, and what has been done to them.

import { rollBackButton, uploadButton } from "../models/actions.js";
import { assignmentsPanel } from "../models/assignments.js";
import { get } from "../page/api.js";
import { el, whenChanged } from "../page/dom.js";
import { count, modelReference, moment } from "../page/format.js";
import { empty, modelLink, panel, table } from "../page/parts.js";

const CHANGES_SHOWN = 20;

export function modelsView(page) {
  const body = el("div.stack");
  const draw = whenChanged(body, ({ default: fallback, models, changes, served }) => [
    el("div.heading", el("h1", "Models"), el("div.tools", uploadButton(fallback ?? "default"))),
    models.map((model) => modelPanel(model, model.name === fallback, served)),
    models.length
      ? [assignmentsPanel({ models, default: fallback, served }), changesPanel(changes)]
      : empty("There is no model yet, so nothing is watched. Upload one made by somwatch train."),
  ]);
  draw({ models: [] });
  page.poll(2000, async () => draw(await get("models")));
  return body;
}

function modelPanel({ name, active, previous, assets, versions, lessons }, isDefault, served) {
  const watched = [...assets, ...(isDefault ? [""] : [])].reduce((sum, pattern) => sum + (served[pattern] ?? 0), 0);
  const offer = ({ version }) => {
    return version === lessons.at(-1)?.version ? `Review ${count(lessons.length, "lesson")}` : "Compare";
  };
  const back = previous && previous !== active && rollBackButton(name, previous);
  const row = (entry) => [
    modelLink(modelReference(entry), `Version ${entry.version}`),
    entry.version === active ? el("span.chip", "Active") : modelLink(modelReference(entry), offer(entry)),
    `${count(entry.faults.length, "fault")}, ${count(entry.sensors.length, "sensor")}`,
    moment(entry.added_at),
    entry.by,
    entry.note,
  ];
  const serves = el("span.quiet", `${isDefault ? "The default. " : ""}Watches ${count(watched, "asset")}`);
  return el(
    "section.panel",
    el("header", el("h2", name), serves, el("div.tools", back)),
    table(
      ["Version", "Status", "Knows", "Added", "By", "Note"],
      versions.toSorted((a, b) => b.version - a.version).map(row),
    ),
  );
}

function changesPanel(changes) {
  const newest = changes.toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at)).slice(0, CHANGES_SHOWN);
  const rows = newest.map(({ at, what, by }) => [moment(at), what, by]);
  return panel("Recent changes", table(["When", "What", "Who"], rows, "Nothing is recorded."));
}
