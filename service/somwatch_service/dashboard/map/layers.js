// What the map's cells can be shaded by.

import { decimalsFor, number, quantity, words } from "../page/format.js";

export const SENSOR_LAYER = "sensor:";

/** Per unit a `shade` from 0 to 1, with a `caption` and the scale's `ends`. Null for the regions. */
export function layerOf(model, name) {
  const { u_matrix: distances, hits, values } = model.map;
  if (name === "u-matrix") return scaled(distances, "Distance to neighbouring units", number);
  if (name === "hits") return scaled(hits, "Training readings per unit", number, Math.sqrt);
  const column = model.sensors.findIndex((sensor) => SENSOR_LAYER + sensor === name);
  if (column < 0) return null;
  const sensor = model.sensors[column];
  const plane = values.map((unit) => unit[column]);
  const label = (value) => quantity(value, model.units[sensor], decimalsFor(plane));
  return scaled(plane, `Typical ${words(sensor)}`, label);
}

function scaled(values, caption, label, curve = (share) => share) {
  const known = values.filter((value) => value != null).sort((a, b) => a - b);
  const [low, high] = [known[0], known.at(-1)];
  const shade = values.map((value) => (value == null ? 0 : curve((value - low) / (high - low || 1))));
  return { shade, caption, ends: [label(low), label(high)] };
}
