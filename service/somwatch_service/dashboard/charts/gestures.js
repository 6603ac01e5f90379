// The mouse, fingers and keys on the charts.

const DRAG_PX = 6; // a shorter move is a click
const LEAP_ROWS = 10;

export const KEYS =
  "Left and right arrows move the cursor, and with Shift mark a period. Plus and minus zoom. " +
  "Page Up and Page Down move earlier and later.";

const ordered = (a, b) => [Math.min(a, b), Math.max(a, b)];

/** `view` has `show(span)`, `zoom(factor, about)`, `pan(share)` and `reset()`. */
export function followGestures(node, timeline, view) {
  followPointers(node, timeline, view);
  followKeys(node, timeline, view);
}

function followPointers(node, timeline, view) {
  const down = new Map(); // by pointer: where it went down, and where it is
  let pinched = false;

  // Every chart has the same time axis, so any one of them will do.
  function timeAt(x) {
    const { left, width } = node.querySelector(".u-over").getBoundingClientRect();
    const [from, to] = timeline.axis;
    return from + (to - from) * Math.min(Math.max((x - left) / width, 0), 1);
  }

  node.addEventListener("pointerdown", (event) => {
    if (event.button || !event.target.closest(".chart")) return;
    const [x, touch] = [event.clientX, event.pointerType === "touch"];
    const marks = timeline.marking || event.shiftKey;
    event.target.setPointerCapture(event.pointerId);
    down.set(event.pointerId, { start: x, x, time: timeAt(x), marks, drags: marks || !touch });
    pinched = down.size > 1;
    timeline.change({ pinned: touch && !pinched ? timeAt(x) : null, dragged: null });
  });

  node.addEventListener("pointermove", ({ pointerId, pointerType, clientX: x, target }) => {
    const pointer = down.get(pointerId);
    if (!pointer) {
      if (pointerType !== "touch") timeline.change({ hovered: target.closest(".chart") ? timeAt(x) : null });
      return;
    }
    pointer.x = x;
    if (pinched) return;
    const dragged = pointer.drags && Math.abs(x - pointer.start) >= DRAG_PX;
    timeline.change({
      [pointerType === "touch" ? "pinned" : "hovered"]: timeAt(x),
      dragged: dragged ? ordered(pointer.time, timeAt(x)) : null,
    });
  });

  node.addEventListener("pointerup", ({ pointerId }) => {
    const [pointer, [a, b], { dragged }] = [down.get(pointerId), down.values(), timeline];
    down.clear();
    if (!pointer) return;
    timeline.change({ dragged: null });
    if (b) {
      const apart = (place) => Math.max(Math.abs(a[place] - b[place]), DRAG_PX);
      view.zoom(apart("start") / apart("x"), (a.time + b.time) / 2);
    } else if (dragged && dragged[0] < Math.min(dragged[1], timeline.span[1])) {
      const span = [dragged[0], Math.min(dragged[1], timeline.span[1])]; // a forecast has no readings
      if (pointer.marks) timeline.change({ marked: span, marking: true, pinned: null });
      else view.show(span);
    }
  });

  // The browser takes over a finger that scrolls the page.
  node.addEventListener("pointercancel", () => {
    down.clear();
    timeline.change({ dragged: null, pinned: null });
  });
  node.addEventListener("pointerleave", () => timeline.change({ hovered: null }));
  node.addEventListener("dblclick", ({ target }) => target.closest(".chart") && view.reset());
}

function followKeys(node, timeline, view) {
  let anchor = null; // the time at which Shift began to mark

  function moveTo(place, marks) {
    const { rows, series, span } = timeline;
    const row = rows[Math.min(Math.max(place, 0), rows.length - 1)];
    if (row === undefined) return;
    const time = timeline.timeOf(row);
    anchor = marks ? ((timeline.marked && anchor) ?? timeline.timeOf(rows[here()])) : null;
    timeline.change({ pinned: time, hovered: null });
    if (!marks) return;
    const [from, to] = ordered(anchor, time);
    const half = series.step / 2;
    timeline.change({
      marking: true,
      marked: [Math.max(from - half, span[0]), Math.min(to + half, span[1])],
    });
  }

  /** The place among the rows of the cursor, or of the last row before it. */
  function here() {
    const time = timeline.cursor() ?? Infinity;
    return Math.max(
      timeline.rows.findLastIndex((row) => timeline.timeOf(row) <= time),
      0,
    );
  }

  node.addEventListener("keydown", (event) => {
    const { key, shiftKey: marks, ctrlKey: leaps } = event;
    if (event.target !== node || event.altKey || event.metaKey || (leaps && !key.startsWith("Arrow"))) return;
    const stride = leaps ? LEAP_ROWS : 1;
    const zoomIn = () => view.zoom(0.5, timeline.cursor());
    const action = {
      ArrowLeft: () => moveTo(here() - stride, marks),
      ArrowRight: () => moveTo(here() + stride, marks),
      Home: () => moveTo(0, marks),
      End: () => moveTo(Infinity, marks),
      "+": zoomIn,
      "=": zoomIn,
      "-": () => view.zoom(2, timeline.cursor()),
      0: view.reset,
      PageUp: () => view.pan(-0.5),
      PageDown: () => view.pan(0.5),
      Escape: () => timeline.change({ pinned: null, marked: null, marking: false }),
    }[key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
