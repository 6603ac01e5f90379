// The picture of one model's map: cells, borders, names, an asset's path, and a pointer.

import { el, fill, setAttribute, setText, svg } from "../page/dom.js";
import { capital, percent, words } from "../page/format.js";
import { borders, labelPlaces, layOut, line, outline } from "./geometry.js";
import { mapPlaces } from "./places.js";
import { unitCards } from "./unit-card.js";

const PATH_MOVES = 16;
const NAME_REACH = { x: 0.09, y: 0.055 }; // from the middle of a region's name, as shares of the map

export function mapDrawing(model) {
  const { labels, clusters } = model.map;
  const layout = layOut(model.map);
  const { centres, sides, box } = layout;
  const cells = sides.map((cell, unit) => {
    return svg("path", {
      d: outline(cell),
      "data-unit": unit,
      class: labels[unit] === "normal" ? "healthy" : "faulty",
    });
  });
  const { placesOf, routeTo } = mapPlaces(layout, labels);
  const [footprints, route, trail] = [svg("path.footprints"), svg("path.route"), svg("g.trail")];
  const figure = el("span.drift-figure", { hidden: true });
  const marker = svg(
    "g.marker",
    { visibility: "hidden" },
    svg("circle.halo", { r: 0.75 }),
    svg("circle", { r: 0.34 }),
  );
  const pointer = svg("path.pointer");
  const picture = svg(
    "svg",
    { viewBox: `${box.x} ${box.y} ${box.width} ${box.height}`, "aria-hidden": "true" },
    svg("g.cells", cells),
    svg("path.cluster-borders", { d: borders(layout, clusters) }),
    svg("path.region-borders", { d: borders(layout, labels) }),
    footprints,
    route,
    trail,
    marker,
    pointer,
  );
  const shareOf = ([x, y]) => [(x - box.x) / box.width, (y - box.y) / box.height];
  const share = (unit) => shareOf(centres[unit]);
  const names = labelPlaces(layout, labels).map(({ label, units }) => {
    const node = placed(el("span.region-name", capital(words(label))), share(units[0]));
    return { label, units, at: units[0], node };
  });
  const card = el("div.unit-card", { hidden: true, role: "status" });
  const label = "Map of operating states. Arrow keys move from cell to cell.";
  const node = el("div.map", { tabindex: 0, role: "application", "aria-label": label });
  node.style.setProperty("--aspect", box.width / box.height);
  fill(
    node,
    picture,
    names.map((name) => name.node),
    figure,
    card,
  );

  const cardOf = unitCards(model);
  let pointed = null;
  let current = null;

  // A name moves only when the marker or its route is on top of it, and then out of the path's way if it can.
  function makeWay(name, taken, crossed) {
    const covers = (place) => (unit) => {
      const [[x, y], [ux, uy]] = [share(place), share(unit)];
      return Math.abs(x - ux) < NAME_REACH.x && Math.abs(y - uy) < NAME_REACH.y;
    };
    if (!taken.some(covers(name.at))) return;
    const clearOf = (units) => name.units.find((place) => !units.some(covers(place)));
    name.at = clearOf([...taken, ...crossed]) ?? clearOf(taken) ?? name.at;
    placed(name.node, share(name.at));
  }

  function pointAt(unit) {
    if (unit === pointed) return;
    pointed = unit;
    card.hidden = unit === null;
    setAttribute(pointer, "d", unit !== null && outline(sides[unit]));
    if (unit === null) return;
    fill(card, cardOf(unit));
    card.dataset.of = unit;
    card.dataset.side = share(unit)[1] < 0.5 ? "below" : "above";
    placed(card, share(unit));
  }

  const follow = ({ target }) => pointAt(target.dataset.unit ? Number(target.dataset.unit) : null);
  node.addEventListener("pointermove", follow);
  node.addEventListener("pointerdown", follow);
  node.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || pointAt(null));
  node.addEventListener("blur", () => pointAt(null));
  node.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -layout.columns, ArrowDown: layout.columns }[
      event.key
    ];
    if (event.key === "Escape") pointAt(null);
    if (!step) return;
    event.preventDefault();
    const next = pointed === null ? (current ?? 0) : pointed + step;
    if (cells[next]) pointAt(next);
  });

  return {
    node,
    aspect: box.width / box.height,

    /** Shade the cells by a layer, or by region when it is null. */
    shade(layer) {
      node.classList.toggle("shaded", Boolean(layer));
      layer?.shade.forEach((shade, unit) =>
        cells[unit].style.setProperty("--shade", `${Math.round(100 * shade)}%`),
      );
    },

    placesOf,

    /** Draw the dot `here`, the `path` to it and all that was `visited`, and light up the region of `fault`. */
    follow({ visited, path, here, condition, fault }) {
      const moves = path.filter(({ unit }, index) => unit !== path[index + 1]?.unit).slice(-PATH_MOVES - 1);
      const drifting = here?.share != null;
      fill(trail, fading(moves));
      const spots = new Map(visited.map(({ unit, point }) => [unit, line([point, point])]));
      setAttribute(footprints, "d", [...spots.values()].join(""));
      setAttribute(route, "d", drifting && line(routeTo(here.fault).points));
      current = here?.unit ?? null;
      setAttribute(marker, "visibility", !here && "hidden");
      setAttribute(marker, "data-at", current);
      if (here) marker.style.translate = here.point.map((place) => `${place}px`).join(" ");
      figure.hidden = !drifting;
      if (drifting) setText(placed(figure, shareOf(here.point)), percent(here.share));
      setAttribute(node, "data-tone", condition);
      cells.forEach((cell, unit) => cell.classList.toggle("lit", labels[unit] === fault));
      const crossed = moves.map(({ unit }) => unit);
      const taken = drifting ? routeTo(here.fault).units : [current];
      for (const name of names) {
        name.node.classList.toggle("lit", name.label === fault);
        if (here) makeWay(name, taken, crossed);
      }
    },
  };
}

/** A line with a dot for each move, fainter with age. A move made again is drawn only as its latest. */
function fading(moves) {
  const latest = new Map();
  moves.slice(1).forEach((to, index) => {
    const [from, recency] = [moves[index], (index + 1) / (moves.length - 1)];
    latest.set([from.unit, to.unit].sort().join(), { from, to, opacity: 0.12 + 0.78 * recency ** 2 });
  });
  return [...latest.values()].map(({ from, to, opacity }) => {
    const dot = svg("circle", { cx: from.point[0], cy: from.point[1], r: 0.07 });
    return svg("g", { opacity }, svg("path", { d: line([from.point, to.point]) }), dot);
  });
}

function placed(node, [x, y]) {
  node.style.setProperty("--x", `${100 * x}%`);
  node.style.setProperty("--y", `${100 * y}%`);
  return node;
}
