// Where on the map a reading is drawn.
//
// The map gives the weak forms of a fault many cells, so the best matching unit enters a fault's region
// long before the fault has developed. A drifting asset is therefore drawn on a route from Normal to that
// region, as far along as its drift figure, and crosses the border at one half.

import { labelPlaces } from "./geometry.js";

const DETOUR = 20; // times a step's length, for a step through another fault's region
const STRAIGHTNESS = 0.2; // the cost of a cell's distance from the straight line, beside a step's 1

/**
 * Gives `placesOf(series, fault)`: for each row, null or `{point, unit, fault, share}`.
 *
 * `share` is the drift figure of a row on the route to `fault`. The argument `fault` is the one that the last
 * row drifts toward, if that is known. `routeTo(fault)` gives that route's `units` and `points`.
 */
export function mapPlaces(layout, labels) {
  const { centres } = layout;
  const hearts = new Map(labelPlaces(layout, labels).map(({ label, units }) => [label, units[0]]));
  const routes = new Map();
  const faultAt = (unit) => (labels[unit] === "normal" ? undefined : labels[unit]);

  function route(fault) {
    if (!routes.has(fault))
      routes.set(fault, findRoute(layout, labels, hearts.get("normal"), hearts.get(fault)));
    return routes.get(fault);
  }

  function placesOf({ bmu, state, drift }, lastFault) {
    const targets = driftTargets(bmu.map(faultAt), state, hearts.has(lastFault) && lastFault);
    return bmu.map((unit, row) => {
      if (!centres[unit]) return null;
      const [share, fault] = [drift.mean[row], targets[row]];
      if (hearts.has("normal") && fault && share != null) {
        return { ...along(route(fault), Math.min(share, 1)), fault, share };
      }
      // A leaning that is too slight for a drift figure is no reason to stand inside the fault.
      const leaning = faultAt(unit) && state[row] !== "fault" && state[row] !== "unknown";
      const at = leaning ? (hearts.get("normal") ?? unit) : unit;
      return { point: centres[at], unit: at, fault: state[row] === "fault" ? faultAt(at) : undefined };
    });
  }

  return { placesOf, routeTo: route };
}

/** The fault that each drifting row is bound for. A stretch of them takes the region that it matched most. */
function driftTargets(faults, states, lastFault) {
  const targets = [];
  for (let start = 0, end = 1; start < states.length; start = end++) {
    if (states[start] !== "drifting") continue;
    while (states[end] === "drifting") end++;
    const matched = Map.groupBy(faults.slice(start, end).filter(Boolean), (fault) => fault);
    const [most] = [...matched.values()].sort((a, b) => b.length - a.length)[0] ?? [];
    targets.length = end;
    targets.fill((end === states.length && lastFault) || most, start);
  }
  return targets;
}

/** The `units` from one to another, keeping out of other faults, their smoothed `points`, and the `border`. */
function findRoute({ centres, sides }, labels, from, to) {
  const [[ax, ay], [bx, by]] = [centres[from], centres[to]];
  const aside = ([x, y]) =>
    Math.abs((bx - ax) * (y - ay) - (by - ay) * (x - ax)) / Math.hypot(bx - ax, by - ay);
  const foreign = (unit) => labels[unit] !== labels[from] && labels[unit] !== labels[to];
  const [costs, before, open] = [new Map([[from, 0]]), new Map(), new Set([from])];
  for (const unit of open) {
    open.delete(unit); // it comes round again if a cheaper way to it is found
    for (const { across: next } of sides[unit]) {
      if (next === undefined) continue;
      const cost = costs.get(unit) + (foreign(next) ? DETOUR : 1) + STRAIGHTNESS * aside(centres[next]);
      if (cost >= (costs.get(next) ?? Infinity)) continue;
      costs.set(next, cost);
      before.set(next, unit);
      open.add(next);
    }
  }
  const units = [to];
  while (units[0] !== from) units.unshift(before.get(units[0]) ?? from); // a solid map's layers do not touch
  const points = units.map((unit, step) => {
    const around = [units[step - 1], unit, unit, units[step + 1]].map((one) => centres[one]);
    if (around.includes(undefined)) return centres[unit];
    return [0, 1].map((axis) => around.reduce((sum, centre) => sum + centre[axis], 0) / around.length);
  });
  return { units, points, border: units.findLastIndex((unit) => labels[unit] !== labels[to]) + 0.5 };
}

function along({ units, points, border }, share) {
  const last = units.length - 1;
  const steps = share < 0.5 ? 2 * share * border : border + (2 * share - 1) * (last - border);
  const step = Math.min(Math.floor(steps), last - 1);
  const [from, to] = [points[step], points[step + 1]];
  const point = [0, 1].map((axis) => from[axis] + (steps - step) * (to[axis] - from[axis]));
  return { point, unit: units[Math.round(steps)] };
}
