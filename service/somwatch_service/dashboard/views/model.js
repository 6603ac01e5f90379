// One version of a model: what it knows, and how it compares with the active one.

import { mapPanel } from "../map/panel.js";
import { activateButton } from "../models/actions.js";
import { comparisonReport } from "../models/comparison.js";
import { knowledge } from "../models/knowledge.js";
import { lessonsPanel } from "../models/lessons.js";
import { sight } from "../models/sight.js";
import { download, get, LONG_TIMEOUT_MS, path } from "../page/api.js";
import { attempt } from "../page/dialog.js";
import { el, fill, whenChanged } from "../page/dom.js";
import { empty, panel } from "../page/parts.js";

export function modelView(page, name, version) {
  const route = path`models/${name}/versions/${version}`;
  const [status, tools, comparison, known] = [el("span.chip"), el("div.tools"), el("div"), el("div.stack")];
  const map = mapPanel(page);
  const drawKnown = whenChanged(known, () => knowledge(model));
  const [seen, taught] = [el("div.stack"), el("div.stack")];
  const drawSeen = whenChanged(seen, () => sight(model));
  const drawTaught = whenChanged(taught, (lessons) => lessonsPanel(name, model.version, lessons));
  const save = () => attempt(() => download(`${route}/file`, {}, `${name}-${version}.som`));
  let model, comparedWith;

  // Replaying the known events can take a while, so the rest of the page does not wait for it.
  function compare(active) {
    const isActive = active === model.version;
    comparedWith = active;
    fill(status, isActive ? "Active" : "Not active");
    fill(
      tools,
      el("button", { onclick: save }, "Download"),
      !isActive && activateButton(name, model.version),
    );
    comparison.hidden = isActive;
    if (isActive) return;
    const body = el("div.stack", empty("Replaying the known events through both versions…"));
    fill(comparison, panel(`Compared with the active version, ${active}`, body));
    attempt(
      async () =>
        fill(body, comparisonReport(await get(`${route}/comparison`, {}, { timeout: LONG_TIMEOUT_MS }))),
      (message) =>
        fill(body, empty(message, " ", el("button", { onclick: () => compare(active) }, "Try again"))),
    );
  }

  page.poll(2000, async () => {
    model = await map.fetch(`${name}:${version}`);
    map.display(model);
    drawKnown(model.digest);
    drawSeen(model.digest);
    const { active, lessons = [] } = (await get("models")).models.find((entry) => entry.name === name) ?? {};
    drawTaught(lessons);
    if (active !== comparedWith) compare(active);
  });

  return [
    el("div.heading", el("h1", `${name}, version ${version}`), status, tools),
    taught,
    comparison,
    el("div.picture", map.node, known),
    seen,
  ];
}
