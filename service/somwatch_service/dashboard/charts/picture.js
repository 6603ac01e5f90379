// Recent or recorded readings of one asset: the path on the map, and the charts beside it.

import { mapPanel } from "../map/panel.js";
import { get } from "../page/api.js";
import { el, whenChanged } from "../page/dom.js";
import { words } from "../page/format.js";
import { empty, select } from "../page/parts.js";
import { refresh } from "../page/poll.js";
import { driftChart, scoreChart, sensorCharts, sensorKey } from "./trends.js";

const SENSORS_SHOWN = 3;
const HOLD_MS = 10_000;

/** `fetch(route)` gets a reply that has a trend, with the sensors to chart, and `show` draws that trend. */
export function trendPicture(page, pathName) {
  const map = mapPanel(page, pathName);
  const [score, drift, charts] = [scoreChart(page), driftChart(page), sensorCharts(page)];
  const picker = el("div.tools");
  const side = el(
    "div.stack",
    el("section.panel.figures", score.node, drift.node),
    el("section.panel", el("header", el("h2", "Sensors"), sensorKey(), picker), charts.node),
  );
  const noMap = el("p.quiet", "The version that judged these readings is no longer stored, so there is no map.");
  const grid = el("div.picture", { hidden: true }, map.node, noMap, side);
  const nothing = empty("There are no readings to draw.");
  let [known, charted] = [[], []];
  let heldUntil = 0;
  let drawn, removed;

  const drawPicker = whenChanged(picker, (sensors) => {
    const options = [["", "Most suspect"], ...sensors.map((sensor) => [sensor, words(sensor)])];
    return select({ "aria-label": "Sensor to chart first", onchange: pick }, options, page.query.sensor);
  });

  function pick({ target }) {
    page.setQuery({ sensor: target.value });
    refresh();
  }

  // Readings outlive the version that judged them, and only the map needs it.
  async function load(reference) {
    try {
      return reference === removed ? null : await map.load(reference);
    } catch (error) {
      if (error.status !== 404) throw error;
      removed = reference;
      return null;
    }
  }

  const firstFew = (names) => [...new Set(names.filter(Boolean))].slice(0, SENSORS_SHOWN);

  // Blame shifts from reading to reading, and a chart has to stay put for long enough to be read.
  function chart(wanted) {
    const news = wanted[0] !== charted[0] || wanted.some((name) => !charted.includes(name));
    if (news && performance.now() > heldUntil) [charted, heldUntil] = [wanted, performance.now() + HOLD_MS];
  }

  return {
    node: el("div", nothing, grid),

    /** The service picks the first sensors. After that they change only for `alarms`, so charts keep still. */
    async fetch(route, alarms) {
      const blamed = alarms.flatMap(({ sensors, blame }) => [
        ...sensors,
        ...blame.map(({ sensor }) => sensor),
      ]);
      chart(firstFew([...blamed.filter((name) => known.includes(name)), ...charted]));
      const sensor = known.length
        ? firstFew([known.includes(page.query.sensor) && page.query.sensor, ...charted])
        : [];
      try {
        return await get(route, { sensor });
      } catch (error) {
        if (error.status !== 404 || !sensor.length) throw error;
        [known, charted] = [[], []]; // a new model, with other sensors
        return get(route);
      }
    },

    /** Gives the model that judged the readings, if there are any and it is still stored. */
    async show(trend, { condition, fault, verdict, blame }) {
      const model = trend.t.length ? await load(trend.model) : null;
      if (page.signal.aborted) return model;
      [nothing.hidden, grid.hidden] = [trend.t.length > 0, !trend.t.length];
      [map.node.hidden, noMap.hidden] = [!model, Boolean(model)];
      if (!trend.t.length) return null;
      const offered = trend.sensors.map(({ sensor }) => sensor);
      known = model?.sensors ?? [...new Set([...known, ...offered])];
      if (!charted.length) charted = firstFew(offered);
      drawPicker(known);

      // Most polls bring no new reading, and a wall display should not spend its time redrawing.
      const sensors = trend.sensors.slice(0, SENSORS_SHOWN).map((charting) => {
        return { ...charting, symptom: blame.find(({ sensor }) => sensor === charting.sensor)?.symptom };
      });
      const content = [trend.model, trend.t.length, trend.t.at(-1), verdict?.time, condition, fault];
      const key = JSON.stringify([content, sensors.map(({ sensor, symptom }) => [sensor, symptom])]);
      if (key === drawn) return model;
      drawn = key;
      if (model) map.follow(trend.bmu, condition, fault);
      score.update(trend);
      drift.node.hidden = model?.faults.length === 0;
      drift.update(trend, fault, condition === "drift" ? verdict : undefined);
      charts.update(trend, sensors);
      return model;
    },
  };
}
