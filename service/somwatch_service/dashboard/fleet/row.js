// One asset's row in the fleet. Its words are chosen once, both to be shown and to be searched.

import { ALARM_STATES } from "../alarms/card.js";
import { liveAge } from "../page/ages.js";
import { el, setAttribute, setText, whenChanged } from "../page/dom.js";
import { age, capital, percent, timeToFault, words } from "../page/format.js";
import { assetLink, meter } from "../page/parts.js";
import { asCondition, badge, CONDITIONS, needsBaseline } from "../page/states.js";

export const HEADINGS = ["State", "Asset", "Likely fault", "Progress", "Time to fault", "Alarm", "Last data"];

/** What a row shows of an asset. */
export function rowOf(asset) {
  const { verdict, standing } = asset;
  const { state, finding, blind } = standing;
  const drift = state === "drifting" ? verdict : {};
  const eta = timeToFault(drift);
  const remarks = [
    !verdict && asset.ignored.length && "No name matches the model",
    !blind && verdict.recovering && "Recovering",
    needsBaseline(asset) && "Needs a baseline",
    !blind && verdict.unfamiliar && `Unfamiliar ${words(verdict.unfamiliar)}`,
  ];
  return {
    // One that fell silent in trouble shows both.
    conditions: [...new Set([state, finding, blind].filter(Boolean))].map(asCondition),
    cause: capital(words(standing.fault || (finding === "sensor" && verdict?.faulty_sensor) || "")),
    remark: remarks.find(Boolean) ?? "",
    progress: drift.drift_progress,
    share: drift.drift_progress == null ? "" : percent(drift.drift_progress),
    likely: eta.likely,
    range: state === "drifting" && !eta.likely ? "no forecast" : eta.range,
    alarm: ALARM_STATES[standing.alarm] ?? "",
  };
}

const plain = (text) => words(text).normalize("NFKC").toLowerCase();

/** A test of whether an asset's row shows every word of `query`. */
export function matcher(query, now) {
  const terms = plain(query).split(/\s+/).filter(Boolean);
  return (asset) => {
    if (!terms.length) return true;
    const { conditions, cause, remark, share, likely, range, alarm } = rowOf(asset);
    const named = [asset.asset, cause, remark].join(" ");
    const shown = [conditions.map((each) => CONDITIONS[each]), share, likely, range, alarm, age(asset.heard_at, now)];
    const [names, rest] = [plain(named), ` ${plain(shown.flat().join(" "))} `];
    // A bare number is no start of a word, or "Pump 3" would find every pump at 31%, or heard 3 s ago.
    const shows = (term) => names.includes(term) || rest.includes(/^\d+$/.test(term) ? ` ${term}%` : ` ${term}`);
    return terms.every(shows) || (terms.length > 1 && rest.includes(` ${terms.join(" ")}`));
  };
}

export function assetRow({ asset: name }) {
  const [state, cause, alarm] = [el("td"), el("td"), el("td")];
  const [share, likely, range] = [el("span"), el("span"), el("small")];
  const [bar, seen] = [meter(), liveAge()];
  const node = el(
    "tr",
    state,
    el("th", { scope: "row" }, assetLink(name)),
    cause,
    el("td", bar.node, share),
    el("td", likely, range),
    alarm,
    el("td", seen.node),
  );
  const drawState = whenChanged(state, (conditions) => conditions.map((condition) => badge(condition)));
  const drawCause = whenChanged(cause, ([fault, remark]) => [
    fault && el("span", fault),
    remark && el("span.remark", remark),
  ]);

  function update(asset) {
    const row = rowOf(asset);
    setAttribute(node, "data-tone", row.conditions[0]);
    node.classList.toggle("blind", Boolean(asset.standing.blind));
    drawState(row.conditions);
    drawCause([row.cause, row.remark]);
    setAttribute(bar.node, "hidden", !row.share);
    bar.set(row.progress);
    setText(share, row.share);
    setText(likely, row.likely);
    setText(range, row.range);
    setText(alarm, row.alarm);
    alarm.classList.toggle("new", asset.standing.alarm === "unacknowledged");
    seen.set(asset.heard_at, asset.now, asset.receivedAt);
  }
  return { node, update };
}
