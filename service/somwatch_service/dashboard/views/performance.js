// How the alarm system itself is doing: rate, floods, standing alarms and the worst repeaters.

import { subject } from "../alarms/journal.js";
import { alarmList } from "../alarms/list.js";
import { bars, timeChart } from "../charts/chart.js";
import { get } from "../page/api.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { count, duration, moment, number, percent } from "../page/format.js";
import { icon } from "../page/icons.js";
import { assetLink, empty, meter, panel, switcher, table } from "../page/parts.js";
import { refresh } from "../page/poll.js";
import { CONDITIONS } from "../page/states.js";

const PERIODS = [
  ["12", "12 hours"],
  ["24", "24 hours"],
  ["168", "7 days"],
  ["720", "30 days"],
];
const BIN_S = 600;
const MOST_LISTED = 100; // standing alarms
const KINDS = Object.keys(CONDITIONS);

// The usual control-room targets, for one operator.
const TARGET = { perHour: 6, peak: 10, floodShare: 0.01, standing: 5 };

export function performanceView(page) {
  const hours = () => page.query.hours ?? "24";
  const [tiles, frequent, floods, readout] = [el("div.tiles"), el("div"), el("div"), el("span.readout")];
  const standing = alarmList();
  const noneStanding = empty("No alarm has stood for more than a day.");
  const moreStanding = el("p.quiet");
  let [rate, until] = [[], 0];
  const chart = timeChart(page, {
    label: "Alarms in each 10 minutes",
    series: [bars("faint")],
    level: { value: TARGET.peak, label: "flood" },
    x: { range: () => [until - hours() * 3600 - BIN_S, until + BIN_S / 2] },
    y: { range: (_, low, high) => [0, 1.2 * Math.max(high, TARGET.peak)] },
    onPoint: (bin) =>
      setText(readout, rate[bin] ? `${moment(rate[bin][0])} · ${count(rate[bin][1], "alarm")}` : ""),
  });
  const drawTiles = whenChanged(tiles, (figures) => figures.map(tile));
  const drawFrequent = whenChanged(frequent, frequentTable);
  const drawFloods = whenChanged(floods, floodTable);

  page.poll(3000, async () => {
    const report = await get("performance", { hours: hours() });
    if (page.signal.aborted) return;
    [rate, until] = [report.rate, Date.parse(report.until) / 1000];
    chart.set([rate.map(([start]) => Date.parse(start) / 1000), rate.map(([, alarms]) => alarms)]);
    drawTiles(headlines(report));
    drawFrequent([report.frequent, report.announced]);
    drawFloods(report.floods);
    const worst = report.standing.toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
    standing.show(worst.slice(0, MOST_LISTED));
    setText(moreStanding, worst.length > MOST_LISTED ? `The worst ${MOST_LISTED} of ${number(worst.length)}` : "");
    noneStanding.hidden = !standing.node.hidden;
  });

  const periods = switcher("Period", PERIODS, hours(), (choice) => {
    page.setQuery({ hours: choice });
    refresh();
  });
  return [
    el("div.heading", el("h1", "Alarm performance"), el("div.tools", periods.node)),
    tiles,
    el("section.panel.tall", el("header", el("h2", "Alarms in each 10 minutes"), readout), chart.node),
    el("div.columns", panel("Most frequent", frequent), panel("Floods", floods)),
    panel("Standing alarms", moreStanding, standing.node, noneStanding),
  ];
}

function headlines({
  per_hour: rate,
  peak_10_min: peak,
  flood_share: flood,
  standing,
  median_ack_s: ack,
  announced,
}) {
  return [
    [
      "Alarms an hour",
      number(Number(rate.toFixed(2))),
      `target ${TARGET.perHour} or fewer`,
      rate > TARGET.perHour,
    ],
    ["Worst 10 minutes", number(peak), `target ${TARGET.peak} or fewer`, peak > TARGET.peak],
    [
      "Time in flood",
      `${(100 * flood).toFixed(1)}%`,
      `target under ${percent(TARGET.floodShare)}`,
      flood >= TARGET.floodShare,
    ],
    [
      "Standing over a day",
      number(standing.length),
      `target under ${TARGET.standing}`,
      standing.length >= TARGET.standing,
    ],
    ["Time to acknowledge", duration(ack), `median; ${count(announced, "alarm")} in all`, false],
  ];
}

function tile([name, value, note, missed]) {
  const heading = el("span", missed && icon("drift"), name);
  return el(
    "div.tile",
    { "data-tone": missed && "drift" },
    heading,
    el("strong", value),
    el("small", missed ? `missed: ${note}` : note),
  );
}

function frequentTable([frequent, total]) {
  const row = (entry) => {
    const share = entry.alarms / total;
    return [
      assetLink(entry.asset),
      subject(entry),
      number(entry.alarms),
      [meter(share).node, percent(share)],
    ];
  };
  return table(["Asset", "Alarm", "Times", "Share"], frequent.map(row), "No alarms in this period.");
}

function floodTable(floods) {
  const row = ({ start, end, alarms }) => [
    moment(start),
    duration((Date.parse(end) - Date.parse(start)) / 1000),
    number(alarms),
  ];
  return table(
    ["Began", "Lasted", "Alarms"],
    floods.map(row),
    "No floods: never more than 10 alarms in 10 minutes.",
  );
}
