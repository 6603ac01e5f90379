// The fleet's table, in blocks of rows. The browser lays out only the blocks that are near the window, and
// only those are redrawn, so a frame costs as little at the thousandth row as at the first.

import { el, keyedList } from "../page/dom.js";
import { assetRow, HEADINGS } from "./row.js";

const BLOCK_ROWS = 10; // few enough to lay out within a frame

/** Give `{node, show(assets)}`. */
export function fleetTable() {
  const headings = HEADINGS.map((heading) => el("th", { scope: "col" }, heading));
  const node = el("table.table.fleet", el("thead", el("tr", headings)));
  const blocks = [];

  function show(assets) {
    const focused = node.contains(document.activeElement) && document.activeElement;
    const wanted = Math.ceil(assets.length / BLOCK_ROWS);
    for (const spare of blocks.splice(wanted)) spare.node.remove();
    while (blocks.length < wanted) {
      blocks.push(rowBlock());
      node.append(blocks.at(-1).node);
    }
    blocks.forEach((block, place) => block.show(assets.slice(place * BLOCK_ROWS, (place + 1) * BLOCK_ROWS)));
    // A row that passes to another block is made anew.
    if (focused && !focused.isConnected) {
      node.querySelector(`a[href="${CSS.escape(focused.getAttribute("href"))}"]`)?.focus({ preventScroll: true });
    }
  }
  return { node, show };
}

function rowBlock() {
  const node = el("tbody");
  const showRows = keyedList(node, ({ asset }) => asset, assetRow);
  let [latest, drawn, far] = [[], [], false];

  function show(assets) {
    latest = assets;
    const same = assets.length === drawn.length && assets.every(({ asset }, row) => asset === drawn[row].asset);
    if (far && same) return;
    if (assets.length !== drawn.length) node.style.setProperty("--rows", assets.length);
    showRows((drawn = assets));
  }

  node.addEventListener("contentvisibilityautostatechange", ({ skipped }) => {
    far = skipped;
    if (latest !== drawn) show(latest);
  });
  return { node, show };
}
