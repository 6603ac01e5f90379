// One asset, live.

import { alarmList } from "../alarms/card.js";
import { trendPicture } from "../charts/picture.js";
import { path, queryString } from "../page/api.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { age, count, moment, percent, words } from "../page/format.js";
import { modelLink } from "../page/parts.js";
import { badge, conditionOf, CONDITIONS } from "../page/states.js";

export function assetView(page, name) {
  const [state, diagnosis, seen, readings, model] = [
    el("span"),
    el("span.quiet"),
    el("span"),
    el("span"),
    el("span"),
  ];
  const [silence, notes] = [el("p.silence", { role: "alert" }), el("p.quiet")];
  const history = el("a", { href: `#/alarms/history${queryString({ asset: name })}` }, "Alarm history");
  const alarms = alarmList();
  const picture = trendPicture(page, "Recent path");
  const drawState = whenChanged(state, ({ condition, fault }) => {
    return badge(condition, CONDITIONS[condition] + (fault ? `: ${words(fault)}` : ""));
  });
  const drawModel = whenChanged(model, (reference) => reference && ["Model ", modelLink(reference)]);
  let open = [];

  page.poll(300, async () => {
    const asset = await picture.fetch(path`assets/${name}`, open);
    const { verdict } = asset;
    const status = conditionOf(asset, asset.alarms);
    open = asset.alarms.filter(({ active }) => active);
    drawState(status);
    drawModel(asset.model);
    setText(diagnosis, status.condition === "fault" ? certainty(verdict, status.fault) : "");
    setText(seen, `Last data ${age(asset.heard_at, asset.now)}, dated ${moment(verdict?.time)}`);
    setText(readings, count(asset.readings, "reading"));
    setText(
      silence,
      status.condition === "no_data" ? `${name} is not being watched: ${blindness(asset)}` : "",
    );
    setText(notes, mismatches(asset));
    alarms.show(asset.alarms);
    picture.node.classList.toggle("outdated", status.condition === "no_data");
    await picture.show(asset.trend, { ...status, verdict });
  });

  return [
    el(
      "div.heading",
      el("h1", name),
      state,
      diagnosis,
      el("p.tools.standing", seen, readings, model, el("span", history)),
    ),
    alarms.node,
    silence,
    picture.node,
    notes,
  ];
}

function certainty({ fault, confidence, runner_up: other, runner_up_confidence: chance }, named) {
  if (fault !== named || confidence == null) return "";
  return (
    `${percent(confidence)} confident` +
    (other && chance >= 0.05 ? `; else ${words(other)}, ${percent(chance)}` : "")
  );
}

function blindness({ silent, verdict }) {
  const cause =
    silent || !verdict
      ? "no readings are arriving"
      : `its readings cannot be judged (${words(verdict.reason)})`;
  return `${cause}. What is shown below is old.`;
}

function mismatches({ missing, ignored, skipped }) {
  return [
    missing.length && `Missing from the last reading: ${missing.join(", ")}.`,
    ignored.length && `Sent, but unknown to the model: ${ignored.join(", ")}.`,
    skipped && `Skipped as late or repeated: ${count(skipped, "reading")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
