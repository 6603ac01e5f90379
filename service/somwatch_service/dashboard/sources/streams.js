// The Redis streams that readings arrive on, from bridges and from everyone else.

import { el } from "../page/dom.js";
import { duration, number } from "../page/format.js";
import { table } from "../page/parts.js";
import { badge } from "../page/states.js";

const HEADINGS = ["Stream", "State", "Assets", "Judged", "Skipped", "Rejected", "Lost"];
const BEHIND_S = 2; // less than this is only the batch in hand

function state({ error, worker, lag_s: lag }) {
  if (error) return [badge("no_data", "Unreadable"), el("span.remark", error)];
  if (!worker) return badge("not_watched", "No worker");
  return lag > BEHIND_S ? badge("watch", `${duration(lag)} behind`) : badge("normal", "Being read");
}

export function streamsTable(streams) {
  const row = ({ counts, ...stream }) => [
    stream.stream,
    state(stream),
    ...[stream.assets, counts.readings, counts.skipped, counts.dead_letters, counts.lost].map((n) => number(n)),
  ];
  return table(HEADINGS, streams.map(row), "The streams cannot be shown while Redis is down.");
}
