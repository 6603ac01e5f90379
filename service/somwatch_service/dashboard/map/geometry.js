// A map's lattice as shapes on a plane: a cell per unit, the borders between groups, and places for names.

const SQUARE = [
  [-0.5, -0.5],
  [0.5, -0.5],
  [0.5, 0.5],
  [-0.5, 0.5],
];
const HEXAGON = [0, 1, 2, 3, 4, 5].map((corner) => {
  const angle = ((2 * corner + 1) * Math.PI) / 6;
  return [Math.cos(angle) / Math.sqrt(3), Math.sin(angle) / Math.sqrt(3)];
});
const MARGIN = 0.7; // lattice spacings around the outermost centres

/**
 * Lay out a map. A chain is one row, and the layers of a solid map sit side by side.
 *
 * Gives `centres`, the `box` around them, and per unit its `sides`: `{from, to, across}`, where `across`
 * is the unit on the other side, or undefined at the map's edge. A random lattice is drawn on its grid.
 */
export function layOut({ kind, shape }) {
  const [layers, rows, columns] = [1, 1, ...shape].slice(-3);
  const hex = kind === "hex";
  const centres = Array.from({ length: layers * rows * columns }, (_, unit) => {
    const [layer, row] = [Math.floor(unit / (rows * columns)), Math.floor(unit / columns) % rows];
    const x = (unit % columns) + layer * (columns + 1);
    return hex ? [x + (row % 2) / 2, (row * Math.sqrt(3)) / 2] : [x, row];
  });
  const key = (x, y) => `${Math.round(10 * x)} ${Math.round(10 * y)}`;
  const unitAt = new Map(centres.map(([x, y], unit) => [key(x, y), unit]));
  const corners = hex ? HEXAGON : SQUARE;
  const sides = centres.map(([x, y]) => {
    return corners.map(([ax, ay], corner) => {
      const [bx, by] = corners[(corner + 1) % corners.length];
      return {
        from: [x + ax, y + ay],
        to: [x + bx, y + by],
        across: unitAt.get(key(x + ax + bx, y + ay + by)),
      };
    });
  });
  const extent = (axis) => centres.reduce((most, centre) => Math.max(most, centre[axis]), 0) + 2 * MARGIN;
  return { centres, sides, columns, box: { x: -MARGIN, y: -MARGIN, width: extent(0), height: extent(1) } };
}

const point = ([x, y]) => `${x.toFixed(3)} ${y.toFixed(3)}`;

export const line = (points) => `M${points.map(point).join("L")}`;

export const outline = (cell) => `${line(cell.map((side) => side.from))}z`;

/** A path along every side that has different `groups` on its two sides. */
export function borders({ sides }, groups) {
  const between = (unit) => (side) => side.across > unit && groups[side.across] !== groups[unit];
  return sides
    .flatMap((cell, unit) => cell.filter(between(unit)).map(({ from, to }) => line([from, to])))
    .join("");
}

/** For each label, its units, best first for writing it on: deepest inside its area, then most central. */
export function labelPlaces({ sides, centres }, labels) {
  const depth = sides.map((cell, unit) =>
    cell.some(({ across }) => labels[across] !== labels[unit]) ? 0 : null,
  );
  const queue = [...depth.keys()].filter((unit) => depth[unit] === 0);
  for (const unit of queue) {
    for (const { across } of sides[unit]) {
      if (depth[across] !== null) continue;
      depth[across] = depth[unit] + 1;
      queue.push(across);
    }
  }
  return [...Map.groupBy(labels.keys(), (unit) => labels[unit])].map(([label, units]) => {
    const middle = [0, 1].map(
      (axis) => units.reduce((sum, unit) => sum + centres[unit][axis], 0) / units.length,
    );
    const offCentre = (unit) => Math.hypot(centres[unit][0] - middle[0], centres[unit][1] - middle[1]);
    return { label, units: units.sort((a, b) => depth[b] - depth[a] || offCentre(a) - offCentre(b)) };
  });
}
