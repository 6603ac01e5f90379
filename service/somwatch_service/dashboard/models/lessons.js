// The lessons that are waiting for an activation, as a candidate's page shows them.

import { shiftBaselineButton } from "../baselines/actions.js";
import { path, queryString, remove } from "../page/api.js";
import { ask } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { capital, words } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";
import { modelLink, notice, panel, table } from "../page/parts.js";

export function lessonsPanel(name, version, lessons) {
  if (!lessons.some((lesson) => lesson.version === version)) return null;
  const latest = lessons.at(-1).version;
  if (latest !== version) {
    const link = modelLink(`${name}:${latest}`, `Version ${latest}`);
    return notice("normal", "watch", [link, " holds this version's lessons, and later ones."]);
  }
  const row = ({ alarm, asset, since, until, label, by }) => [
    since
      ? el("a", { href: path`#/assets/${asset}` + queryString({ since, until }) }, `A period of ${asset}`)
      : el("a", { href: path`#/alarms/${alarm}` }, `An alarm on ${asset}`),
    capital(words(label)),
    by,
    withdrawButton(alarm),
  ];
  return [
    lessons.filter((lesson) => lesson.suits_baseline).map(offer),
    panel("Lessons in this version", table(["From", "Taught as", "By", ""], lessons.map(row))),
  ];
}

function offer({ asset, alarm, since, until }) {
  const text = [
    el("strong", `The ${since ? "period of" : "alarm on"} ${asset} is a steady shift. `),
    "Taught as normal, it is normal for every asset of this model. If only that machine has changed, " +
      "as after an overhaul, make it that machine's baseline instead.",
  ];
  const button = shiftBaselineButton("button.primary", asset, since ? { since, until } : { alarm });
  return notice("drift", "baseline", text, button);
}

function withdrawButton(alarm) {
  async function submit() {
    await remove(path`alarms/${alarm}/teach`, { by: operatorName() });
    location.hash = "#/models";
  }
  const text = "The other lessons stay, in a candidate without this one.";
  const onclick = () => ask({ title: "Withdraw this lesson?", text, confirm: "Withdraw", submit });
  return el("button", { onclick, ...needs("operate") }, "Withdraw…");
}
