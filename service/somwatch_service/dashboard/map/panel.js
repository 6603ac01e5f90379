// The map with its controls and its key.

import { get, path } from "../page/api.js";
import { el, fill, setText } from "../page/dom.js";
import { modelReference, percent, words } from "../page/format.js";
import { select, switcher } from "../page/parts.js";
import { mapDrawing } from "./drawing.js";
import { layerOf, LAYERS, REGIONS, SENSOR_LAYER } from "./layers.js";

/** What the dot means, given what `follow` was told. */
function dotSentence({ here, condition }) {
  if (!here) return "There is no dot: nothing was judged at this time, or another model judged it.";
  if (here.share != null)
    return `The dot is ${percent(here.share)} of the way from normal to ${words(here.fault)}.`;
  if (condition === "unknown") return "These readings are like no cell, so the dot is only the nearest one.";
  return "The dot is how this machine runs, and the line is where it came from.";
}

/** `load("name:version")` shows a model's map and gives the model. `dotted` is for a map with a path on it. */
export function mapPanel(page, dotted) {
  const [tools, body, key] = [el("div.tools"), el("div.map-frame"), el("div.key")];
  const [meaning, dot] = [el("p.map-meaning"), dotted && el("p.map-dot")];
  const node = el("section.panel.map-panel", el("header", el("h2", "Map"), tools), meaning, body, key, dot);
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
      fill(key, layer ? scaleKey(layer) : regionKey());
      setText(meaning, layer?.sentence ?? REGIONS);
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

    /** Gives `placesOf` and `follow` for the map as it is now. Its places mean nothing on a later one. */
    tracer() {
      const { placesOf, follow } = drawing;
      return {
        placesOf,
        follow(moment) {
          setText(dot, dotSentence(moment));
          follow(moment);
        },
      };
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
  return [
    swatch("healthy", "Normal"),
    swatch("faulty", "Taught fault"),
    swatch("border", "Border between variants"),
  ];
}

function scaleKey({ ends: [low, high] }) {
  return el("span", low, el("i.swatch.scale"), high);
}
