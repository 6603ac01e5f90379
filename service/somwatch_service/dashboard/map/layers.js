// What the map's cells can be shaded by.

import { count, decimalsFor, number, quantity, words } from "../page/format.js";

export const SENSOR_LAYER = "sensor:";

export const LAYERS = [
  ["", "Regions"],
  ["u-matrix", "Differences"],
  ["hits", "Experience"],
];

export const REGIONS = "Each cell is one way that the machine can run, and similar ones lie side by side.";
const DIFFERENCES = "Strong shading marks a sharp change: cells on either side of it are far from alike.";
const EXPERIENCE = "Strong shading marks the ways of running that the model saw most often in training.";

/** Per unit a `shade` from 0 to 1, with a `sentence` on what it means and the scale's `ends`. Null for the regions. */
export function layerOf(model, name) {
  const { u_matrix: distances, hits, values } = model.map;
  if (name === "u-matrix") return { ...scaled(distances, DIFFERENCES, number), ends: ["Alike", "Different"] };
  if (name === "hits") return scaled(hits, EXPERIENCE, (hit) => count(hit, "reading"), Math.sqrt);
  const column = model.sensors.findIndex((sensor) => SENSOR_LAYER + sensor === name);
  if (column < 0) return null;
  const sensor = model.sensors[column];
  const plane = values.map((unit) => unit[column]);
  const label = (value) => quantity(value, model.units[sensor], decimalsFor(plane));
  return scaled(plane, `Strong shading marks the ways of running in which ${words(sensor)} is high.`, label);
}

function scaled(values, sentence, label, curve = (share) => share) {
  const known = values.filter((value) => value != null).sort((a, b) => a - b);
  const [low, high] = [known[0], known.at(-1)];
  const shade = values.map((value) => (value == null ? 0 : curve((value - low) / (high - low || 1))));
  return { shade, sentence, ends: [label(low), label(high)] };
}
