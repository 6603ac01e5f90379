// One asset: how it is now, and its trend.

import { alarmList } from "../alarms/list.js";
import { newBaselineButton } from "../baselines/actions.js";
import { baselinePanel } from "../baselines/panel.js";
import { assetTrend } from "../charts/trend.js";
import { retireButton } from "../fleet/retire.js";
import { liveAge } from "../page/ages.js";
import { get, path, queryString } from "../page/api.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { capital, count, duration, moment, number, percent, words } from "../page/format.js";
import { modelLink, notice } from "../page/parts.js";
import { BLIND, badge, conditionOf, CONDITIONS, needsBaseline } from "../page/states.js";

const BASELINE_EVERY = 3; // polls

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
  const heard = liveAge();
  const alarms = alarmList();
  const trend = assetTrend(page, name);
  const drawState = whenChanged(state, ({ condition, fault }) => {
    return badge(condition, CONDITIONS[condition] + (fault ? `: ${words(fault)}` : ""));
  });
  const drawModel = whenChanged(model, (reference) => reference && ["Model ", modelLink(reference)]);
  const baseline = baselinePanel(name, () => recent);
  const [offFromNew, unfamiliar, rate] = [el("div"), el("div"), el("p.quiet")];
  const drawOffFromNew = whenChanged(offFromNew, (needed) => needed && baselineNotice(name, () => recent));
  const drawUnfamiliar = whenChanged(unfamiliar, (sensor) => sensor && unfamiliarNotice(sensor));
  const retiring = el("div");
  const drawRetiring = whenChanged(retiring, (gone) => {
    return gone && [el("span.quiet", "Is this asset gone for good? "), retireButton(name)];
  });
  let open = [];
  let polls = 0;
  let recent, given;

  page.poll(300, async () => {
    const asset = await trend.fetch(open);
    if (!given || polls++ % BASELINE_EVERY === 0) given = await get(path`baselines/${name}`);
    const { verdict } = asset;
    recent = { readings: asset.readings, t: asset.trend.t };
    const status = conditionOf(asset);
    open = asset.alarms.filter(({ active }) => active);
    drawState(status);
    drawModel(asset.model);
    setText(diagnosis, status.condition === "fault" ? certainty(verdict, status.fault) : "");
    heard.set(asset.heard_at, asset.now);
    setText(seen, `, dated ${moment(verdict?.time)}`);
    setText(readings, count(asset.readings, "reading"));
    setText(
      silence,
      BLIND.includes(status.condition) ? `${name} is not being watched: ${blindness(asset)}` : "",
    );
    drawRetiring(asset.silent || !verdict);
    setText(notes, mismatches(asset));
    setText(rate, otherRate(asset));
    alarms.show(asset.alarms);
    baseline.show(given, verdict?.baseline);
    drawOffFromNew(needsBaseline(asset) && !(given.collection && !given.collection.problem));
    drawUnfamiliar(!BLIND.includes(status.condition) && verdict.unfamiliar);
    const blame = open.flatMap((alarm) => alarm.blame);
    await trend.show(asset, { ...status, blame }, BLIND.includes(status.condition));
  });

  return [
    el(
      "div.heading.asset-heading",
      el("h1", name),
      state,
      diagnosis,
      el("p.tools.standing", el("span", "Last data ", heard.node, seen), readings, model, el("span", history)),
    ),
    alarms.node,
    silence,
    rate,
    offFromNew,
    baseline.collecting,
    unfamiliar,
    trend.node,
    baseline.node,
    notes,
    retiring,
  ];
}

function baselineNotice(name, recent) {
  const text = [
    el("strong", `${name} has been off since its first reading. `),
    "If it is healthy, and only differs from the machines that the model learned from, it needs a baseline.",
  ];
  return notice(
    "drift",
    "baseline",
    text,
    newBaselineButton("button.primary", "Give it a baseline…", name, recent),
  );
}

function unfamiliarNotice(sensor) {
  return notice("unfamiliar", "unfamiliar", [
    el("strong", `${capital(words(sensor))} is outside the range that the model learned. `),
    "The asset is judged more loosely while that lasts, so a small fault can be missed.",
  ]);
}

function certainty({ fault, confidence, runner_up: other, runner_up_confidence: chance }, named) {
  if (fault !== named || confidence == null) return "";
  return (
    `${percent(confidence)} confident` +
    (other && chance >= 0.05 ? `; else ${words(other)}, ${percent(chance)}` : "")
  );
}

const BLIND_BY = {
  frozen: "every value is frozen, so its feed is taken to be dead.",
  too_few_sensors: "too few of its sensors are left to call it normal.",
};

function blindness({ watched, silent, verdict, ignored }) {
  if (!watched) return "no worker is following it. What is shown below is old.";
  if (!verdict && ignored.length) return `these names are no sensors of its model: ${ignored.join(", ")}.`;
  if (!verdict) return "it has sent no whole reading yet.";
  if (silent) return "no readings are arriving. What is shown below is old.";
  if (!verdict.reason) return "its feed is frozen, or has lost most of its sensors.";
  const otherwise = `its readings cannot be judged (${words(verdict.reason)}). What is shown below is old.`;
  return BLIND_BY[verdict.reason] ?? otherwise;
}

function otherRate({ interval_s: interval, period_s: period }) {
  if (!interval || !period || Math.max(interval / period, period / interval) <= 1.5) return "";
  const effect = interval < period ? "They are averaged to that period." : "Faults are found later for it.";
  const [now, then] = [interval, period].map((step) => (step < 600 ? `${number(step)} s` : duration(step)));
  return `A reading comes every ${now}, and the model learned from one every ${then}. ${effect}`;
}

function mismatches({ missing, ignored, skipped, past }) {
  return [
    missing.length && `Missing from the last reading: ${missing.join(", ")}.`,
    ignored.length && `Sent, but unknown to the model: ${ignored.join(", ")}.`,
    skipped > past && `Skipped as repeated: ${count(skipped - past, "reading")}.`,
    past && `From an earlier time, and judged apart: ${count(past, "reading")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}
