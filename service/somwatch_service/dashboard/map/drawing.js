// The picture of one model's map: cells, borders, names, an asset's path, and a pointer.

import { el, fill, setAttribute, svg } from "../page/dom.js";
import { capital, words } from "../page/format.js";
import { borders, labelPlaces, layOut, line, outline } from "./geometry.js";
import { unitCards } from "./unit-card.js";

const PATH_MOVES = 24;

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
  const trail = svg("g.trail");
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
    trail,
    marker,
    pointer,
  );
  const share = (unit) => [(centres[unit][0] - box.x) / box.width, (centres[unit][1] - box.y) / box.height];
  const names = labelPlaces(layout, labels).map(({ label, unit }) => {
    return { label, node: placed(el("span.region-name", capital(words(label))), share(unit)) };
  });
  const card = el("div.unit-card", { hidden: true, role: "status" });
  const label = "Map of operating states. Arrow keys move from unit to unit.";
  const node = el("div.map", { tabindex: 0, role: "application", "aria-label": label });
  node.style.setProperty("--aspect", box.width / box.height);
  fill(
    node,
    picture,
    names.map((name) => name.node),
    card,
  );

  const cardOf = unitCards(model);
  let pointed = null;
  let current = null;

  function pointAt(unit) {
    if (unit === pointed) return;
    pointed = unit;
    card.hidden = unit === null;
    setAttribute(pointer, "d", unit !== null && outline(sides[unit]));
    if (unit === null) return;
    fill(card, cardOf(unit));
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

    /** Shade the cells by a layer, or by region when it is null. */
    shade(layer) {
      node.classList.toggle("shaded", Boolean(layer));
      layer?.shade.forEach((shade, unit) =>
        cells[unit].style.setProperty("--shade", `${Math.round(100 * shade)}%`),
      );
    },

    /** Draw the path through `units`, oldest first, and light up the region of `fault`. */
    follow(units, condition, fault) {
      const visited = units.filter((unit) => centres[unit]);
      const moves = visited.filter((unit, index) => unit !== visited[index - 1]).slice(-PATH_MOVES - 1);
      const steps = moves.slice(1).map((unit, index) => {
        const recency = (index + 1) / (moves.length - 1);
        return svg("path", {
          d: line([centres[moves[index]], centres[unit]]),
          opacity: 0.1 + 0.8 * recency ** 2,
        });
      });
      fill(trail, steps);
      current = moves.at(-1) ?? null;
      setAttribute(marker, "visibility", current === null && "hidden");
      setAttribute(marker, "data-at", current);
      if (current !== null) marker.style.translate = centres[current].map((place) => `${place}px`).join(" ");
      setAttribute(node, "data-tone", condition);
      cells.forEach((cell, unit) => cell.classList.toggle("lit", labels[unit] === fault));
      for (const name of names) name.node.classList.toggle("lit", name.label === fault);
    },
  };
}

function placed(node, [x, y]) {
  node.style.setProperty("--x", `${100 * x}%`);
  node.style.setProperty("--y", `${100 * y}%`);
  return node;
}
