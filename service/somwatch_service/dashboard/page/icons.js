// Icons on a 16 by 16 grid. Every state has an outline of its own, so none relies on colour.

import { svg } from "./dom.js";

const RING = "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11z";

// `solid` is filled, `cut` is drawn over it in the background's colour, and `line` is stroked.
const ICONS = {
  fault: { solid: "M5 .8h6L15.2 5v6L11 15.2H5L.8 11V5z", cut: "M8 4.3v4.4M8 11.5v.1" },
  unknown: { solid: "M8 0l8 8-8 8-8-8z", cut: "M6.3 6.3a1.7 1.7 0 1 1 2.5 1.5Q8 8.2 8 8.8M8 11.4v.1" },
  drift: { solid: "M8 .8L16 14.8H0z", cut: "M8 6v3.6M8 12.2v.1" },
  sensor: { solid: "M1.5 1.5h13v13h-13z", cut: "M5.5 5.5l5 5M10.5 5.5l-5 5" },
  no_data: { line: `${RING}M4.2 11.8l7.6-7.6` },
  not_watched: { line: "M1 8q7-8.5 14 0q-7 8.5-14 0zM3 13.5l10-11" },
  unfamiliar: { line: "M2 5.6c2-2.6 4 2.6 6 0s4 2.6 6 0M2 10.6c2-2.6 4 2.6 6 0s4 2.6 6 0" },
  baseline: { line: "M2 13h12M2 4h3M11 4h3M8 2.5v7.5M5.6 7.8L8 10.2l2.4-2.4" },
  stopped: { line: "M6 4v8M10 4v8" },
  normal: { line: "M3.5 8.5l3 3 6-7" },
  watch: { line: RING, solid: "M8 6a2 2 0 1 0 0 4a2 2 0 0 0 0-4z" },
  offline: { line: "M8 1.8L15 14H1zM8 6.2v3.4M8 11.8v.1" },
  person: { line: "M8 2.5a2.7 2.7 0 1 0 0 5.4a2.7 2.7 0 0 0 0-5.4zM2.8 13.8c.6-4.4 9.8-4.4 10.4 0" },
  sound: { line: "M2 6h2.5L8 3v10l-3.5-3H2zM10.5 6q1.5 2 0 4M12.5 4q3 4 0 8" },
  silent: { line: "M2 6h2.5L8 3v10l-3.5-3H2zM11 6.2l3.6 3.6M14.6 6.2L11 9.8" },
  earlier: { line: "M10 3.5L5.5 8l4.5 4.5" },
  later: { line: "M6 3.5L10.5 8 6 12.5" },
  zoom_in: { line: "M3.5 8h9M8 3.5v9" },
  zoom_out: { line: "M3.5 8h9" },
  play: { solid: "M4.5 2.5L13.5 8l-9 5.5z" },
  dark: { line: "M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.8 4.8 0 0 0 7.1 7.1z" },
  light: {
    line: `M8 5.3a2.7 2.7 0 1 0 0 5.4a2.7 2.7 0 0 0 0-5.4zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15
      M3 3l1.1 1.1M11.9 11.9L13 13M3 13l1.1-1.1M11.9 4.1L13 3`,
  },
};

export function icon(name) {
  const paths = Object.entries(ICONS[name]).map(([style, d]) => svg(`path.${style}`, { d }));
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, paths);
}
