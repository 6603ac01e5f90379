// What the charts and the map share: the series, the span on show, the cursor and the marked period.

import { rowAt, rowsIn } from "./series.js";

const SNAP = 0.01; // of the span: a cursor this near a row is on it, even in a gap

/** `listen(callback)` hears of every change. `change({...})` sets the cursor and the marking. */
export function newTimeline() {
  const listeners = [];
  const timeline = {
    series: null,
    span: null, // [from, to] in epoch seconds, of the period on show
    axis: null, // the same with room for a forecast
    rows: [], // of the series, that lie in the span
    pinned: null, // the cursor's time as keys, a finger or the replay left it
    hovered: null, // the time under the mouse, which takes its place meanwhile
    dragged: null, // [from, to] while a period is dragged out
    marked: null, // [from, to]
    marking: false, // a drag marks, where it would otherwise zoom

    /** The cursor's time, or null if there is no cursor. */
    cursor() {
      const time = timeline.hovered ?? timeline.pinned;
      return time !== null && time >= timeline.axis[0] && time <= timeline.axis[1] ? time : null;
    },

    /** The row under the cursor, which is null in a gap. With no cursor it is the last row. */
    row() {
      const [time, { series, rows, span }] = [timeline.cursor(), timeline];
      return time === null ? (rows.at(-1) ?? null) : rowAt(series, rows, time, SNAP * (span[1] - span[0]));
    },

    /** A row's time, within the span even for a bucket that reaches over its end. */
    timeOf: (row) => Math.min(Math.max(timeline.series.t[row], timeline.span[0]), timeline.span[1]),

    /** How far across the charts a time lies, as CSS. */
    across(time) {
      const [from, to] = timeline.axis;
      return `${(100 * Math.min(Math.max((time - from) / (to - from), 0), 1)).toFixed(3)}%`;
    },

    /** Take another series and span. Listeners hear of it with the next `change`. */
    move({ series, span, axis }) {
      Object.assign(timeline, { series, span, axis, rows: rowsIn(series, span) });
    },

    change(fields) {
      Object.assign(timeline, fields);
      if (timeline.series) for (const listener of listeners) listener();
    },
    listen: (listener) => listeners.push(listener),
  };
  return timeline;
}
