// The map with its controls and its key.

import { get, path } from "../page/api.js";
import { el, fill } from "../page/dom.js";
import { modelReference, words } from "../page/format.js";
import { select, switcher } from "../page/parts.js";
import { mapDrawing } from "./drawing.js";
import { layerOf, SENSOR_LAYER } from "./layers.js";

const LAYERS = [
  ["", "Regions"],
  ["u-matrix", "U-matrix"],
  ["hits", "Hits"],
];

/** `load("name:version")` shows a model's map and gives the model; `follow` then draws a path on it. */
export function mapPanel(page, markerName) {
  const [tools, body, key] = [el("div.tools"), el("div.map-frame"), el("div.key")];
  const caveat = el(
    "p.key",
    { hidden: true },
    "These readings are like no unit. The dot is only the nearest.",
  );
  const node = el("section.panel.map-panel", el("header", el("h2", "Map"), tools), body, caveat, key);
  let model, drawing;

  function build() {
    drawing = mapDrawing(model);
    const planes = [
      ["", "Sensor…"],
      ...model.sensors.map((sensor) => [SENSOR_LAYER + sensor, words(sensor)]),
    ];
    const plane = select(
      { "aria-label": "Shade by one sensor", onchange: () => choose(plane.value) },
      planes,
    );
    const buttons = switcher("Shade by", LAYERS, "", choose);

    function shade(name) {
      const layer = layerOf(model, name);
      buttons.press(layer ? name : "");
      plane.value = layer && name.startsWith(SENSOR_LAYER) ? name : "";
      drawing.shade(layer);
      fill(key, layer ? scaleKey(layer) : regionKey(), markerName && swatch("path", markerName));
    }

    function choose(name) {
      page.setQuery({ layer: name });
      shade(name);
    }

    fill(tools, buttons.node, plane);
    fill(body, drawing.node);
    shade(page.query.layer ?? "");
  }

  return {
    node,
    follow(units, condition, fault) {
      caveat.hidden = condition !== "unknown";
      drawing.follow(units, condition, fault);
    },
    async load(reference) {
      if (!model || modelReference(model) !== reference) {
        const [name, version] = reference.split(":");
        model = await get(path`models/${name}/versions/${version}`);
        build();
      }
      return model;
    },
  };
}

const swatch = (kind, label) => el("span", el(`i.swatch.${kind}`), label);

function regionKey() {
  return [swatch("healthy", "Normal"), swatch("faulty", "Taught fault"), swatch("border", "Cluster border")];
}

function scaleKey({ caption, ends: [low, high] }) {
  return [el("span", caption), el("span", low, el("i.swatch.scale"), high)];
}
