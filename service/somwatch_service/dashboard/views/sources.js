// Where readings come from, and what is wrong with each: brokers and servers, streams, and dead letters.

import { liveAge } from "../page/ages.js";
import { get, path, remove } from "../page/api.js";
import { ask, toast } from "../page/dialog.js";
import { el, keyedList, setText, whenChanged } from "../page/dom.js";
import { moment, number } from "../page/format.js";
import { needs } from "../page/operator.js";
import { empty, facts, notice, panel } from "../page/parts.js";
import { badge } from "../page/states.js";
import { deadLettersPanel } from "../sources/dead-letters.js";
import { streamsTable } from "../sources/streams.js";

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
  const [streams, letters] = [el("div"), deadLettersPanel()];
  const drawStreams = whenChanged(streams, streamsTable);
  let listed;
  page.poll(1000, async () => {
    const { sources, streams: statuses, now, redis_up: known } = await get("status");
    drawStreams(statuses);
    // The list can be large, so it is fetched only when it may have changed.
    const marks = JSON.stringify([
      statuses.map((stream) => [stream.dead_letters, stream.counts.dead_letters]),
      sources.map(({ rejected }) => rejected),
    ]);
    if (known && marks !== listed) letters.show(await get("dead-letters", { limit: 1000 }));
    listed = marks;
    letters.node.hidden = !known;
    if (known) show(sources.map((source) => ({ ...source, now })).sort((a, b) => rank(a) - rank(b)));
    const hint = "No bridge has run. To read from MQTT or OPC UA, start somwatch serve with --sources FILE.";
    setText(none, known ? hint : "The sources cannot be shown while Redis is down.");
    none.hidden = list.childElementCount > 0;
  });
  return [el("div.heading", el("h1", "Sources")), list, none, panel("Streams", streams), letters.node];
}

function sourcePanel({ name }) {
  const [header, figures, remarks] = [el("header"), el("div"), el("div.stack")];
  const drawHeader = whenChanged(header, (state) => [
    el("h2", name),
    badge(...STATES[state]),
    state === "stopped" && el("div.tools", forgetButton(name)),
  ]);
  const heard = liveAge();
  const drawFigures = whenChanged(figures, ([address, ...counts]) => {
    return facts([address, ["Last message", heard.node], ...counts]);
  });
  const drawRemarks = whenChanged(remarks, ({ error, mistakes, quiet }) => [
    error && notice("no_data", "offline", error),
    mistakes.map((mistake) => notice("sensor", "sensor", mistake)),
    quiet.map((line) => el("p.quiet", line)),
  ]);

  function update(source) {
    const { error, mistakes, notes, gap, rejection } = source;
    drawHeader(source.state);
    heard.set(source.heard_at, source.now);
    drawFigures([
      [KINDS[source.kind], source.url],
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
  return { node: el("section.panel.source", header, el("div.stack", figures, remarks)), update };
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
