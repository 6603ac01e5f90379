// Whether the operator is about to press something, which must then stay where and what it is.

// A mouse is seen on its way to a button. A finger is not, so it has longer.
const AFTER_MOUSE_MS = 1500;
const AFTER_TOUCH_MS = 5000;
let busyUntil = 0;
let touched = null; // the element, if a finger was the last to point

function notice({ pointerType, target }) {
  touched = pointerType === "touch" ? target : null;
  busyUntil = performance.now() + (touched ? AFTER_TOUCH_MS : AFTER_MOUSE_MS);
}

for (const type of ["pointermove", "pointerdown", "pointerup", "wheel"]) {
  addEventListener(type, notice, { capture: true, passive: true });
}
// Once a finger scrolls, its pointer events end.
addEventListener("touchmove", ({ target }) => notice({ pointerType: "touch", target }), { passive: true });

/** The pointer, a finger or the keyboard's focus is on this, or a dialog may be about it. */
export function attended(node) {
  // A touch screen leaves :hover on whatever was last tapped.
  const pointedAt = touched ? node.contains(touched) && performance.now() < busyUntil : node.matches(":hover");
  return pointedAt || Boolean(node.querySelector(":focus-visible") ?? document.querySelector("dialog[open]"));
}

/** It is attended, or a pointer may be on its way there. */
export const inUse = (node) => performance.now() < busyUntil || attended(node);
