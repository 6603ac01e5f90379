// Which sensors are charted: the one that the user picks, and then the most suspect.

import { get } from "../page/api.js";
import { el, whenChanged } from "../page/dom.js";
import { words } from "../page/format.js";
import { select } from "../page/parts.js";
import { refresh } from "../page/poll.js";

const SENSORS_SHOWN = 3;
const HOLD_MS = 10_000;

const firstFew = (names) => [...new Set(names.filter(Boolean))].slice(0, SENSORS_SHOWN);

export function sensorChoice(page) {
  const node = el("div.tools");
  let [known, charted] = [[], []];
  let heldUntil = 0;

  const drawPicker = whenChanged(node, (sensors) => {
    const options = [["", "Most suspect"], ...sensors.map((sensor) => [sensor, words(sensor)])];
    return select({ "aria-label": "Sensor to chart first", onchange: pick }, options, page.query.sensor);
  });

  function pick({ target }) {
    page.setQuery({ sensor: target.value });
    refresh();
  }

  // Blame shifts from reading to reading, and a chart has to stay put for long enough to be read.
  function chart(wanted) {
    const news = wanted[0] !== charted[0] || wanted.some((name) => !charted.includes(name));
    if (news && performance.now() > heldUntil) [charted, heldUntil] = [wanted, performance.now() + HOLD_MS];
  }

  /** The sensors to chart, given the most suspect ones. */
  const among = (suspects) => firstFew([known.includes(page.query.sensor) && page.query.sensor, ...suspects]);

  return {
    node,
    among,

    /** The service picks the first sensors. After that they change only for `alarms`, so charts keep still. */
    async fetch(route, alarms) {
      const blamed = alarms.flatMap(({ sensors, blame }) => [
        ...sensors,
        ...blame.map(({ sensor }) => sensor),
      ]);
      chart(firstFew([...blamed.filter((name) => known.includes(name)), ...charted]));
      const sensor = among(charted);
      try {
        return await get(route, { sensor });
      } catch (error) {
        if (error.status !== 404 || !sensor.length) throw error;
        [known, charted] = [[], []]; // a new model, with other sensors
        return get(route);
      }
    },

    /** Learn the names from a fetched series and its model, if that is stored. Gives the series to draw. */
    narrow(series, model) {
      const offered = series.sensors.map(({ sensor }) => sensor);
      known = model?.sensors ?? [...new Set([...known, ...offered])];
      if (!charted.length) charted = firstFew(offered);
      drawPicker(known);
      return { ...series, sensors: series.sensors.slice(0, SENSORS_SHOWN) };
    },
  };
}
