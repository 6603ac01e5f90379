// The brokers and servers that bridges read from, and what is wrong with each.

import { get, path, remove } from "../page/api.js";
import { ask, toast } from "../page/dialog.js";
import { el, keyedList, setText, whenChanged } from "../page/dom.js";
import { age, moment, number } from "../page/format.js";
import { needs } from "../page/operator.js";
import { empty, facts, notice } from "../page/parts.js";
import { badge } from "../page/states.js";

const KINDS = { mqtt: "MQTT", opcua: "OPC UA" };

/** Worst first: the look of each state, and its word. */
const STATES = {
  down: ["no_data", "Down"],
  stopped: ["no_data", "No bridge"],
  waiting: ["no_data", "Nothing yet"],
  connecting: ["watch", "Connecting"],
  connected: ["normal", "Connected"],
};

const rank = ({ state, mistakes }) => 2 * Object.keys(STATES).indexOf(state) - Boolean(mistakes.length);

export function sourcesView(page) {
  const list = el("div.stack");
  const none = empty();
  const show = keyedList(list, ({ name }) => name, sourcePanel);
  page.poll(1000, async () => {
    const { sources, now, redis_up: known } = await get("status");
    if (known) show(sources.map((source) => ({ ...source, now })).sort((a, b) => rank(a) - rank(b)));
    const hint = "No bridge has run. To read from MQTT or OPC UA, start somwatch serve with --sources FILE.";
    setText(none, known ? hint : "The sources cannot be shown while Redis is down.");
    none.hidden = list.childElementCount > 0;
  });
  return [el("div.heading", el("h1", "Sources")), list, none];
}

function sourcePanel({ name }) {
  const [header, figures, remarks] = [el("header"), el("div"), el("div.stack")];
  const drawHeader = whenChanged(header, (state) => [
    el("h2", name),
    badge(...STATES[state]),
    state === "stopped" && el("div.tools", forgetButton(name)),
  ]);
  const drawFigures = whenChanged(figures, facts);
  const drawRemarks = whenChanged(remarks, ({ error, mistakes, quiet }) => [
    error && notice("no_data", "offline", error),
    mistakes.map((mistake) => notice("sensor", "sensor", mistake)),
    quiet.map((line) => el("p.quiet", line)),
  ]);

  function update(source) {
    const { error, mistakes, notes, gap, rejection } = source;
    drawHeader(source.state);
    drawFigures([
      [KINDS[source.kind], source.url],
      ["Last message", age(source.heard_at, source.now)],
      ["Messages", number(source.messages)],
      ["Rejected", number(source.rejected)],
      ["Gaps", number(source.gaps)],
    ]);
    const past = [
      gap && `Last gap, found ${moment(source.gap_at)}: ${gap}`,
      rejection && `Last rejected, ${moment(source.rejected_at)}: ${rejection}`,
    ];
    drawRemarks({ error, mistakes, quiet: [...notes, ...past.filter(Boolean)] });
  }
  return { node: el("section.panel", header, el("div.stack", figures, remarks)), update };
}

function forgetButton(name) {
  async function submit() {
    await remove(path`sources/${name}`);
    toast(`${name} is forgotten.`);
  }
  const text = "Do this if it is no longer wanted. A bridge that runs it again starts afresh, and fills no gap.";
  const onclick = () => ask({ title: `Forget ${name}?`, text, confirm: "Forget", submit });
  return el("button", { onclick, ...needs("admin") }, "Forget…");
}
