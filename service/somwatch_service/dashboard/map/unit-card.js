// What one unit of the map means, in sensor values.

import { el } from "../page/dom.js";
import { capital, count, decimalsFor, number, quantity, words } from "../page/format.js";

const MOST_SENSORS = 6;

function experience(hits) {
  if (!hits) return "No reading in training was like this, so these values are estimates.";
  return `${count(hits, "reading")} in training looked like this.`;
}

/** Give `card(unit)`: the unit's region, and the sensors that are farthest from their normal values. */
export function unitCards({ map, sensors, units }) {
  const healthy = map.values.filter((_, unit) => map.labels[unit] === "normal");
  const normal = sensors.map((_, column) => {
    const values = healthy.map((unit) => unit[column]).filter((value) => value != null);
    const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
    const spread = Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length);
    const decimals = decimalsFor(map.values.map((unit) => unit[column]));
    return values.length ? { mean, spread, decimals } : {};
  });

  return (unit) => {
    const readings = sensors.map((sensor, column) => {
      const [value, { mean, spread, decimals }] = [map.values[unit][column], normal[column]];
      return {
        sensor,
        value,
        mean,
        decimals,
        distance: value == null ? 0 : Math.abs(value - mean) / spread || 0,
      };
    });
    const rows = readings.sort((a, b) => b.distance - a.distance).slice(0, MOST_SENSORS);
    const row = ({ sensor, value, mean, decimals }) => {
      return el(
        "tr",
        el("th", words(sensor)),
        el("td", quantity(value, units[sensor], decimals)),
        el("td.quiet", number(mean, decimals)),
      );
    };
    return [
      el("strong", capital(words(map.labels[unit]))),
      el("p.quiet", experience(map.hits[unit])),
      el("table", el("tr.quiet", el("td"), el("td", "here"), el("td", "normal")), rows.map(row)),
    ];
  };
}
