// The controls of one card. Each keeps its place and its meaning: one that does not apply is only greyed.

import { toast } from "../page/dialog.js";
import { el, setAttribute, setText } from "../page/dom.js";
import { needs } from "../page/operator.js";
import { ACTIONS } from "./actions.js";

// Longer than a person takes to stop a press that they have begun.
const PAUSE_MS = 700;

/**
 * Give `{node, box, pause(), show(...)}`, for the `main` actions and one place for whichever undoes them.
 *
 * `press(action)` and `tick(checked)` are called only if `outdated()`, which is asked at each press, says no.
 */
export function cardControls({ main, extra, label, press, tick, outdated = () => false }) {
  let [usable, undo, timer] = [[], undefined, undefined];
  const box = el("input", { type: "checkbox", onclick: onTick, ...needs("operate", { signed: false }) });
  const buttons = main.map((action) => button(ACTIONS[action].primary ? "primary" : "", () => action));
  const undoButton = button("plain.undo", () => undo);
  const mainRow = el("div.buttons", buttons);
  const node = el("div.controls", mainRow, el("div.buttons.minor", extra, undoButton));

  function button(classes, action) {
    const onclick = () => usable.includes(action()) && ready() && press(action());
    return el(classes ? `button.${classes}` : "button", { onclick, ...needs("operate") });
  }

  function onTick(event) {
    if (!box.checked || ready()) tick(box.checked);
    else event.preventDefault();
  }

  function ready() {
    if (!outdated() && !timer) return true;
    toast("Nothing was done: this alarm has just changed or moved. Read it, then press again.");
    pause();
    return false;
  }

  /** Take no press for a moment, since one would have been aimed at what was here before. */
  function pause() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = undefined;
      draw();
    }, PAUSE_MS);
    draw();
  }

  function draw() {
    setAttribute(box, "aria-disabled", timer && "true");
    [...buttons, undoButton].forEach((each, place) => {
      const action = main[place] ?? undo;
      setText(each, action ? label(action) : "");
      // Not `disabled`, which would throw the keyboard's focus back to the top of the page.
      setAttribute(each, "aria-disabled", (Boolean(timer) || !usable.includes(action)) && "true");
      each.classList.toggle("unavailable", !usable.includes(action));
    });
  }

  /** `actions` apply now. The undo button is taken from `known`, which are those that the operator knows of. */
  function show({ actions, known = actions, held, closed = false, selected, name }) {
    usable = actions;
    undo = known.find((action) => ACTIONS[action].undoes) ?? (held ? undo : undefined);
    if (!held) mainRow.hidden = closed;
    box.checked = selected;
    setAttribute(box, "aria-label", `Select ${name}`);
    draw();
  }
  return { node, box, pause, show };
}
