// The map with its controls and its key.

import { get, path } from "../page/api.js";
import { el, fill, setText } from "../page/dom.js";
import { modelReference, percent, words } from "../page/format.js";
import { select, switcher } from "../page/parts.js";
import { mapDrawing } from "./drawing.js";
import { layerOf, LAYERS, REGIONS, SENSOR_LAYER } from "./layers.js";

/** What the dot means, given what `follow` was told. */
function dotSentence({ here, condition, absence }) {
  if (!here) return absence;
  if (here.share != null)
    return `The dot is ${percent(here.share)} of the way from normal to ${words(here.fault)}.`;
  if (condition === "unknown") return "These readings are like no cell, so the dot is only the nearest one.";
  return "The dot is how this machine runs, and the line is where it came from.";
}

/** It shows one version's map at a time. A reference is "name:version". `dotted` is for a map with a path. */
export function mapPanel(page, dotted) {
  const [tools, body, key] = [el("div.tools"), el("div.map-frame"), el("div.key")];
  const [meaning, dot] = [el("p.map-meaning"), dotted && el("p.map-dot")];
  const whose = el("span.whose-map", { hidden: true });
  const node = el("section.panel.map-panel", el("header", el("h2", "Map"), tools), meaning, body, key, dot);
  const [models, drawings] = [new Map(), new Map()]; // by reference
  let shown;

  function display(model) {
    if (model === shown) return;
    shown = model;
    const drawing = drawingOf(model);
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
    fill(body, drawing.node, whose);
    body.style.setProperty("--frame", drawing.aspect);
    shade(page.query.layer ?? "");
  }

  function drawingOf(model) {
    const reference = modelReference(model);
    if (!drawings.has(reference)) drawings.set(reference, mapDrawing(model));
    return drawings.get(reference);
  }

  /** Gives the version, and asks the service for it only once. */
  function fetch(reference) {
    if (!models.has(reference)) {
      const [name, version] = reference.split(":");
      models.set(reference, get(path`models/${name}/versions/${version}`));
      models.get(reference).catch(({ status }) => status === 404 || models.delete(reference));
    }
    return models.get(reference);
  }

  return {
    node,
    fetch,
    display,
    placesOf: (model, ...rest) => drawingOf(model).placesOf(...rest),

    /** Draw a moment on the map of `model`, which stands in the frame of the `present` one if it is another. */
    follow(model, present, moment) {
      display(model);
      body.style.setProperty("--frame", drawingOf(present).aspect);
      whose.hidden = model === present;
      setText(whose, `Map of ${modelReference(model)}, which judged this time`);
      setText(dot, dotSentence(moment));
      drawingOf(model).follow(moment);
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
