// The charts beside the map: score, drift, and actual against expected for each sensor.

import { el, keyedList, setText } from "../page/dom.js";
import {
  capital,
  clock,
  decimalsFor,
  number,
  percent,
  quantity,
  timeToFault,
  words,
} from "../page/format.js";
import { SYMPTOMS } from "../page/states.js";
import { paint, timeChart, trace } from "./chart.js";

/** A chart under its title and a readout, which describes the reading pointed at, or else the last. */
function figure(page, title, options) {
  const [heading, readout] = [el("h3", title), el("span.readout")];
  let shown = { times: [] };
  let pointed = null;
  const chart = timeChart(page, { label: `${title} over time`, ...options, onPoint });

  function onPoint(index) {
    pointed = index;
    const { times, describe } = shown;
    if (!times.length) return;
    const exact = pointed !== null && pointed < times.length;
    setText(readout, exact ? `${clock(times[pointed])} · ${describe(pointed)}` : describe(times.length - 1));
  }

  function set({ t: times, alarmedSince }, columns, describe) {
    shown = { times, describe };
    chart.set(columns, alarmedSince);
    onPoint(pointed);
  }

  return {
    node: el("figure", el("figcaption", heading, readout), chart.node),
    heading,
    set,
    destroy: chart.destroy,
  };
}

export function scoreChart(page) {
  // A developed fault scores tens of times the limit, which would flatten the limit on a linear scale.
  const { node, set } = figure(page, "Score", {
    series: [trace("ink-soft")],
    level: { value: 1, label: "limit" },
    y: { distr: 4, asinh: 1, range: (_, low, high) => [0, Math.max(2, 1.2 * high)] },
    yAxis: {
      splits: (_, axis, low, high) => [0, 1, roundedDown(high)],
      filter: (_, ticks) => ticks,
    },
  });
  function update(trend) {
    const { t, score } = trend;
    const describe = (row) => {
      if (score[row] == null) return "not judged";
      return `${score[row].toFixed(score[row] < 10 ? 2 : 0)}, ${score[row] > 1 ? "past" : "within"} the limit`;
    };
    set(trend, [t, score], describe);
  }
  return { node, update };
}

/** To its first digit: 7 for 7.8, and 30 for 34. */
function roundedDown(value) {
  const step = 10 ** Math.floor(Math.log10(value));
  return step * Math.floor(value / step);
}

export function driftChart(page) {
  const { node, heading, set } = figure(page, "Drift", {
    series: [
      trace("ink-soft"),
      trace("drift", { dash: [5, 4] }),
      trace("drift", { width: 0 }),
      trace("drift", { width: 0 }),
    ],
    bands: [{ series: [3, 4], fill: paint("drift-wash") }],
    level: { value: 1, label: "fault" },
    y: { range: [0, 1.25] },
    yAxis: { splits: () => [0, 0.5, 1], values: (_, ticks) => ticks.map(percent) },
  });

  /** `verdict` is the latest one while the asset is drifting, and otherwise empty. */
  function update(trend, fault, verdict = {}) {
    const { t, drift_progress: progress } = trend;
    const ahead = forecast(t, progress.at(-1), verdict);
    const { likely, range } = timeToFault(verdict);
    const before = t.slice(1).fill(null);
    const past = progress.map((share) => share && Math.min(Math.max(share, 0), 1.2));
    const columns = [
      [...t, ...ahead.t.slice(1)],
      [...past, ...ahead.t.slice(1).fill(null)],
    ];
    for (const curve of ahead.curves) columns.push([...before, ...curve]);
    const describe = (row) => {
      if (progress[row] == null) return "none";
      const countdown = likely && row === t.length - 1;
      return percent(progress[row]) + (countdown ? `, ${likely} to go${range && ` (${range})`}` : "");
    };
    setText(heading, fault && fault !== "unknown" ? `Drift toward ${words(fault)}` : "Drift");
    set(trend, columns, describe);
  }
  return { node, update };
}

/** Straight lines from the last reading to the fault: at the likely, the earliest and the latest time. */
function forecast(times, progress, { drift_eta_s: eta, drift_eta_low_s: low, drift_eta_high_s: high }) {
  const now = times.at(-1);
  if (!(eta > 0) || progress == null) return { t: [now], curves: [[null], [null], [null]] };
  // A far forecast is cut off, or it would squeeze the readings into a corner.
  const horizon = Math.min(high ?? 2 * eta, 1.5 * (now - times[0]));
  const waits = [...new Set([0, low, eta, horizon])].filter((wait) => wait != null && wait <= horizon);
  waits.sort((a, b) => a - b);
  const curve = (arrival) =>
    waits.map((wait) => progress + (1 - progress) * Math.min(wait / arrival || 0, 1));
  const likely = curve(eta).map((share, index) => (waits[index] > eta ? null : share));
  return { t: waits.map((wait) => now + wait), curves: [likely, curve(low ?? eta), curve(high ?? Infinity)] };
}

/** `update(trend, sensors)` keeps one chart for each of those sensors of the trend. */
export function sensorCharts(page) {
  const node = el("div.figures");
  const show = keyedList(
    node,
    ({ sensor, timed }) => `${timed} ${sensor}`,
    (first) => sensorChart(page, first),
  );
  function update(trend, sensors) {
    show(sensors.map((sensor) => ({ ...sensor, trend, timed: sensor === sensors.at(-1) })));
  }
  return { node, update };
}

function sensorChart(page, { sensor, unit, timed }) {
  const series = [trace("faint", { dash: [4, 3] }), trace("ink")];
  const { node, heading, destroy, set } = figure(page, capital(words(sensor)), { series, timed });
  const sign = el("span.symptom");
  heading.after(sign);
  function update({ trend, actual, expected, symptom }) {
    setText(sign, SYMPTOMS[symptom] ?? "");
    const decimals = decimalsFor([...actual, ...expected]);
    const describe = (row) => {
      if (actual[row] == null) return "no value";
      return `${quantity(actual[row], unit, decimals)}, expected ${number(expected[row], decimals)}`;
    };
    set(trend, [trend.t, expected, actual], describe);
  }
  return { node, destroy, update };
}

export function sensorKey() {
  return el(
    "div.key",
    el("span", el("i.swatch.actual"), "Actual"),
    el("span", el("i.swatch.expected"), "Expected"),
  );
}
