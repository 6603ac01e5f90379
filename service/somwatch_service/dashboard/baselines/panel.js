// What an asset is judged against: who gave it its baseline, and how far that is from the model's machine.

import { el, whenChanged } from "../page/dom.js";
import { capital, count, moment, number, quantity, words } from "../page/format.js";
import { facts, notice } from "../page/parts.js";
import { newBaselineButton, undoButton } from "./actions.js";

const FROM_THE_MODEL = {
  own: "It is judged against the baseline that its model has for it.",
  fleet: "It has no baseline, so it is judged against the fleet's average, within wider limits.",
};
const NONE = "It has no baseline of its own.";

/** `show(entry, use)` takes the service's entry for the asset, and the `baseline` of its latest verdict. */
export function baselinePanel(asset, recent) {
  const [tools, collecting, body, progress] = [el("div.tools"), el("div"), el("div.stack"), el("span")];
  const node = el("section.panel", el("header", el("h2", "Baseline"), tools), body);
  const drawBody = whenChanged(body, ([own, units, use]) => {
    return own ? described(own, units) : el("p.quiet", FROM_THE_MODEL[use] ?? NONE);
  });
  const drawTools = whenChanged(tools, ([id, earlier]) => {
    const back = earlier ? `its baseline of ${moment(earlier)}` : "what its model has for it";
    return [
      id && undoButton(asset, id, "Undo baseline", `${asset} goes back to ${back}.`),
      newBaselineButton("button", "New baseline…", asset, recent),
    ];
  });
  // The count is drawn apart, so that the button stays put under the pointer.
  const drawProgress = whenChanged(progress, (text) => text);
  const drawCollecting = whenChanged(collecting, ([id, problem]) => {
    if (!id) return null;
    const label = problem ? "Dismiss" : "Stop collecting";
    const stop = undoButton(
      asset,
      id,
      label,
      "The collected readings are dropped, and nothing else changes.",
    );
    return problem
      ? notice("drift", "baseline", [el("strong", "No baseline was learned. "), problem], stop)
      : notice("normal", "baseline", [el("strong", "Collecting a baseline. "), progress], stop);
  });

  function show({ current, earlier, collection, units }, use) {
    drawBody([current, units, use]);
    drawTools([current?.id, earlier.at(-1)?.at]);
    drawCollecting([collection?.id, collection?.problem]);
    if (!collection) return;
    const { collected, readings, by, at } = collection;
    drawProgress(
      `${number(collected ?? 0)} of ${count(readings, "reading")}, for ${by} since ${moment(at)}.`,
    );
  }
  return { node, collecting, show };
}

function described({ at, by, reason, source, since, until, learned }, units) {
  const offsets = Object.entries(learned.offsets)
    .filter(([, offset]) => offset)
    .map(([sensor, offset]) => [
      capital(words(sensor)),
      (offset > 0 ? "+" : "") + quantity(offset, units[sensor]),
    ]);
  return [
    learned.problem && notice("drift", "baseline", [el("strong", "Not in force. "), learned.problem]),
    facts([
      ["Set", `${moment(at)} by ${by}`],
      ["Learned from", learned.rows ? `${count(learned.rows, "reading")} of ${source}` : source],
      ["Healthy period", since && `${moment(since)} to ${moment(until)}`],
      ["Reason", reason],
    ]),
    offsets.length > 0 && el("details", el("summary", "How much higher each sensor reads"), facts(offsets)),
  ];
}
