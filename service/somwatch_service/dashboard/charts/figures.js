// The charts beside the map: score, drift, and actual against expected for each sensor.

import { el, keyedList, setAttribute, setText } from "../page/dom.js";
import { capital, decimalsFor, number, percent, timeToFault, words } from "../page/format.js";
import { SYMPTOMS } from "../page/states.js";
import { axisWidth, edge, paint, trace } from "./chart.js";
import { figure } from "./figure.js";
import { linearAxis, tameExtent, tickLabels } from "./scale.js";

const PLAUSIBLE_SCORE = 100; // a developed fault can reach this
const MOST_DRIFT = 1.2;
const AHEAD = 0.5; // of the period on show: a farther forecast is cut off, or it would squeeze the readings

/** Gives the nodes `health` and `sensors`, and `draw(status, washes)` for the timeline's series. */
export function allFigures(page, timeline) {
  const [score, drift] = [scoreFigure(page, timeline), driftFigure(page, timeline)];
  const sensors = el("div.figures");
  let figures = [];
  const showSensors = keyedList(
    sensors,
    ({ sensor, timed }) => `${timed} ${sensor}`,
    (first) => {
      const made = sensorFigure(page, timeline, first);
      return { ...made, update: (values) => figures.push([made, made.content(values)]) };
    },
  );

  /** Gives the width of the axes, which is the same for all, so that their times line up. */
  function draw(status, washes, redraw) {
    const { series } = timeline;
    drift.node.hidden = !status.drifts;
    figures = [score, drift].map((one) => [one, one.content(status)]);
    showSensors(
      series.sensors.map((values) => {
        const symptom = status.blame.find(({ sensor }) => sensor === values.sensor)?.symptom;
        return { ...values, symptom, timed: values === series.sensors.at(-1) };
      }),
    );
    const gutter = axisWidth(figures.flatMap(([one, content]) => one.set({ ...content, washes, redraw })));
    for (const [one] of figures) one.draw(gutter);
    return gutter;
  }

  const point = (row) => figures.forEach(([one]) => one.point(row));
  return { health: el("div.figures", score.node, drift.node), sensors, draw, point };
}

/** A bucket's least and greatest value, as " (1 to 3)", unless they read the same. */
function between({ min, max }, row, format) {
  const [low, high] = [min, max].map((line) => line?.[row] != null && format(line[row]));
  return low === high ? "" : ` (${low} to ${high})`;
}

/** Some feeds send 3.4e38 for "no value", which would fill the line. */
function figureOf(value, decimals) {
  return Math.abs(value) >= 1e12 ? value.toExponential(2) : number(value, decimals);
}

function scoreFigure(page, timeline) {
  // A developed fault scores tens of times the limit, which would flatten the limit on a linear scale.
  function axisFor([, high]) {
    const top = Math.max(2, 1.2 * high);
    const step = 10 ** Math.floor(Math.log10(top));
    const ticks = [0, ...(top < 10 * PLAUSIBLE_SCORE ? [1] : []), step * Math.floor(top / step)];
    return { range: [0, top], ticks, labels: tickLabels(ticks) };
  }
  const made = figure(page, timeline, "Score", {
    series: [trace("ink-soft")],
    level: { value: 1, label: "limit" },
    y: { distr: 4, asinh: 1 },
    tame: [0, PLAUSIBLE_SCORE],
    timed: false,
    axisFor,
  });
  const format = (value) => figureOf(value, value < 10 ? 2 : 0);
  function content() {
    const { score } = timeline.series;
    const describe = (row) => {
      const [mean, most] = [score.mean[row], (score.max ?? score.mean)[row]];
      if (mean == null) return "not judged";
      const verdict = mean > 1 ? "past" : most > 1 ? "at times past" : "within";
      return `${format(mean)}${between(score, row, format)}, ${verdict} the limit`;
    };
    return { values: score, describe, format };
  }
  return { ...made, content };
}

function driftFigure(page, timeline) {
  const ticks = [0, 0.5, 1];
  const made = figure(page, timeline, "Drift", {
    series: [trace("ink-soft"), trace("drift", { dash: [5, 4] }), edge(), edge()],
    bands: [{ series: [5, 6], fill: paint("drift-wash") }],
    level: { value: 1, label: "fault" },
    tame: [0, MOST_DRIFT],
    axisFor: () => ({ range: [0, 1.25], ticks, labels: ticks.map(percent) }),
  });

  /** `verdict` is the latest one while the asset is drifting and the charts end at the present. */
  function content({ fault, verdict }) {
    const { t, drift, step } = timeline.series;
    const capped = (line) => line.map((share) => share && Math.min(share, MOST_DRIFT));
    const values = Object.fromEntries(Object.entries(drift).map(([name, line]) => [name, capped(line)]));
    const ahead = forecast(verdict, timeline.span[1], timeline.axis[1]);
    const extend = ([times, ...lines]) => [
      [...times, ...ahead.t],
      ...lines.map((line) => [...line, ...ahead.t.map(() => null)]),
      ...ahead.curves.map((curve) => [...times.map(() => null), ...curve]),
    ];
    const { likely, range } = timeToFault(verdict ?? {});
    const describe = (row) => {
      if (drift.mean[row] == null) return "none";
      const counting = likely && row === t.length - 1;
      const more = counting ? `, ${likely} to go${range && ` (${range})`}` : between(drift, row, percent);
      return percent(drift.mean[row]) + more;
    };
    // A longer period can hold drifts toward other faults than today's.
    setTitle(made.heading, fault && fault !== "unknown" && !step ? `Drift toward ${words(fault)}` : "Drift");
    return { values, extend, describe, format: percent };
  }
  return { ...made, content };
}

/** A span with room after it for a verdict's forecast, if it has one. */
export function withForecast([from, to], verdict) {
  if (!(verdict?.drift_eta_s > 0)) return [from, to];
  return [from, to + Math.min(verdict.drift_eta_high_s ?? 2 * verdict.drift_eta_s, AHEAD * (to - from))];
}

/** Straight lines from the present to the fault: at the likely, the earliest and the latest time. */
function forecast(verdict, now, end) {
  if (end === now) return { t: [], curves: [[], [], []] };
  const {
    drift_progress: progress,
    drift_eta_s: eta,
    drift_eta_low_s: low,
    drift_eta_high_s: high,
  } = verdict;
  const waits = [...new Set([0, low, eta, end - now])].filter((wait) => wait != null && wait <= end - now);
  waits.sort((a, b) => a - b);
  const curve = (arrival) =>
    waits.map((wait) => progress + (1 - progress) * Math.min(wait / arrival || 0, 1));
  const likely = curve(eta).map((share, index) => (waits[index] > eta ? null : share));
  return { t: waits.map((wait) => now + wait), curves: [likely, curve(low ?? eta), curve(high ?? Infinity)] };
}

function sensorFigure(page, timeline, { sensor, timed }) {
  const series = [trace("faint", { dash: [4, 3] }), trace("ink")];
  const made = figure(page, timeline, capital(words(sensor)), { series, timed, axisFor: linearAxis });
  const sign = el("span.symptom");
  setTitle(made.heading, capital(words(sensor)));
  made.heading.after(sign);
  function content(values) {
    const { mean, expected, unit, symptom } = values;
    setText(sign, SYMPTOMS[symptom] ?? "");
    const decimals = decimalsFor(tameExtent([mean, expected]) ?? []);
    const bare = (value) => figureOf(value, decimals);
    const format = (value) => `${bare(value)} ${unit ?? ""}`.trim();
    const describe = (row) => {
      if (mean[row] == null) return "no value";
      return `${format(mean[row])}${between(values, row, bare)}, expected ${bare(expected[row])}`;
    };
    return { values, others: [expected], describe, format };
  }
  return { ...made, content };
}

/** A long title is cut short on a wide screen, so that its readout has room. */
function setTitle(heading, text) {
  setText(heading, text);
  setAttribute(heading, "title", text);
}

export function sensorKey() {
  const entry = (kind, label) => el(`span.${kind}`, el(`i.swatch.${kind}`), label);
  return el("div.key", entry("actual", "Actual"), entry("expected", "Expected"), entry("band", "Min to max"));
}
