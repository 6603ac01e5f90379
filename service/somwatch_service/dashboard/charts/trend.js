// An asset's trend over the chosen period: from its latest readings where they reach, else from buckets.

import { download, forExcel, get, path } from "../page/api.js";
import { el, setText } from "../page/dom.js";
import { duration } from "../page/format.js";
import { refresh } from "../page/poll.js";
import { markingBar } from "./marking.js";
import { chosenPeriod, during } from "./period.js";
import { chartsAndMap } from "./picture.js";
import { extent } from "./scale.js";
import { sensorChoice } from "./sensor-choice.js";
import { fromBuckets, fromReadings, seconds, spanOf } from "./series.js";
import { trendToolbar } from "./toolbar.js";

const POINTS = 400;
const RENEW_MS = 5000; // buckets and marks change slowly, and cost the service more than readings
const TIMEOUT_MS = 20_000;
const NO_READINGS_S = 3600; // stands in for the latest readings while none are kept
const FURTHEST_S = 3660 * 86400; // that the charts can be moved back

/** `fetch(alarms)` gets the asset, with the sensors to chart, and `show(asset, status, blind)` draws it. */
export function assetTrend(page, name) {
  const route = path`assets/${name}`;
  const [sensors, period, note] = [sensorChoice(page), chosenPeriod(page, changed), el("span")];
  const picture = chartsAndMap(page, period, sensors.node, note);
  const { timeline } = picture;
  const choose = () => (suspects = null);
  const toolbar = trendToolbar(period, timeline, { pause, save, choose, focus: picture.focus });
  const refusal = el("p.refusal", { role: "alert" });
  const marking = markingBar(name, timeline, picture.view, () => content.model?.faults ?? []);
  const node = el("div.stack", { hidden: true }, toolbar.node, refusal, picture.node, marking);
  let content, drawn, answer;
  let suspects = null; // the sensors of a longer period, kept while zooming
  let held = null; // the choice whose picture stays as it is

  const choice = () => JSON.stringify([period.range().name, period.fixed(), page.query.sensor]);

  // What is at hand is drawn at once, and finer data follows.
  function changed() {
    toolbar.draw();
    if (held === choice()) return;
    [held, drawn] = [null, null];
    if (content && period.fixed()) draw({ span: period.fixed(), status: { blame: [] }, paused: false });
    refresh();
  }

  function pause() {
    const [from, to] = timeline.span;
    const span = [Math.floor(from), Math.ceil(to)];
    held = JSON.stringify([period.range().name, span, page.query.sensor]);
    period.fix(span);
    draw({ paused: true });
  }

  function draw(changes) {
    content = { ...content, ...changes };
    picture.show(content);
  }

  // Nothing may move under a period that is being marked.
  timeline.listen(() => timeline.marking && !period.fixed() && pause());

  /** The trend route's answer, asked for again only when it is old, or the question or the asset changes. */
  async function ask(span, points, { model, alarms }) {
    const key = JSON.stringify([choice(), points, model, alarms.map(({ id, active }) => [id, active])]);
    if (answer?.key === key && performance.now() - answer.at < RENEW_MS) return answer;
    const fetch = (sensor) =>
      get(`${route}/trend`, { ...during(span), points, sensor }, { timeout: TIMEOUT_MS });
    let trend = await fetch(suspects ? sensors.among(suspects) : []);
    if (!suspects) {
      suspects = Object.keys(trend.sensors);
      if (sensors.among(suspects)[0] !== suspects[0]) trend = await fetch(sensors.among(suspects));
    }
    answer = { key, at: performance.now(), span, trend };
    return answer;
  }

  async function update(asset, status, asked) {
    const model = await picture.load(asset.trend.model || asset.model);
    const recent = sensors.narrow(fromReadings(asset.trend), model);
    // The latest readings of an asset that nobody was looking at take a moment to catch up with its verdict.
    const latest =
      extent([recent.t, [asset.verdict?.time && seconds(asset.verdict.time)]])?.[1] ?? seconds(asset.now);
    const [present, { length }] = [presentOf(asset, latest), period.range()];
    const live = !period.fixed() && !length && recent.t.length > 0;
    let span = period.fixed() ?? (live ? spanOf(recent) : [present - (length ?? NO_READINGS_S), present]);
    const fine = live || reaches(asset, span[0]);
    if (fine) suspects = recent.sensors.map(({ sensor }) => sensor);
    const { trend, at, span: covered } = await ask(span, fine ? 1 : POINTS, asset);
    if (page.signal.aborted || asked !== choice() || timeline.dragged) return;

    if (!fine) span = covered;
    const current = !period.fixed() || span[1] >= latest;
    const verdict = !period.fixed() && status.condition === "drift" ? asset.verdict : undefined;
    const shown = current ? { ...status, verdict } : { blame: [] };
    // Most polls bring no new reading, and a wall display should not spend its time redrawing.
    const key = JSON.stringify([
      asked,
      at,
      fine && [recent.t.at(-1), recent.t.length, asset.readings, suspects],
      shown,
    ]);
    if (key === drawn) return;
    drawn = key;
    const series = fine ? recent : sensors.narrow(fromBuckets(trend), model);
    const bounds = [present - FURTHEST_S, Math.max(present, span[1])];
    setText(note, describe(series, trend.kept));
    node.hidden = false;
    draw({ series, span, bounds, model, marks: trend.marks, status: shown, paused: false });
    // Its readings will soon be out of reach, and buckets would be coarser.
    if (fine && recent.t.at(-1) > span[1]) held = asked;
  }

  async function show(asset, status, blind) {
    picture.node.classList.toggle("outdated", blind && !period.fixed() && !period.range().length);
    const asked = choice();
    if (held === asked || !asset.readings) return;
    try {
      await update(asset, status, asked);
      setText(refusal, "");
    } catch (error) {
      // A period that is refused must not take the asset's state off the screen.
      if (![400, 404, 422].includes(error.status)) throw error;
      if (error.status !== 404) held = asked; // whereas a sensor that a new model lacks is soon dropped
      suspects = null;
      setText(refusal, error.message);
      node.hidden = false;
    }
    picture.node.hidden = Boolean(refusal.textContent);
    toolbar.draw();
  }

  function save() {
    const query = { ...during(timeline.marked ?? timeline.span), ...forExcel() };
    return download(`${route}/trend.csv`, query, `${name} trend.csv`);
  }

  return { node, show, fetch: (alarms) => sensors.fetch(route, alarms) };
}

/** The present by the clock that dates the asset's readings, which need not agree with the service's. */
function presentOf({ now, heard_at: heard, verdict }, latest) {
  const own = latest + Math.max(seconds(now) - seconds(heard ?? now), 0);
  return verdict?.past ? Math.max(own, seconds(now)) : own;
}

/** Whether the latest readings are all that there have been since a time. Back-fill pushes others out. */
function reaches({ trend: { t }, verdict }, since) {
  return t[0] <= since + 1 && !verdict?.past && t.every((time, row) => !(time < t[row - 1]));
}

function describe({ step }, { sensors_s: sensors, health_s: health }) {
  const point = step ? `Each point is the mean of ${duration(step)}.` : "Each point is one reading.";
  return `${point} Sensors are kept for ${duration(sensors)}, and score and drift for ${duration(health)}.`;
}
