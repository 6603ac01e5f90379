// The range and the ticks of a chart's vertical axis.

const RARE = 0.02; // the share of a line's values, at each end, that may be wild
const WILD = 5; // times the range of the others, by which a wild value lies outside it
const MARGIN = 0.08; // of the range, above and below
const MOST_TICKS = 4;

/** The least and the greatest value of some lines, or null if they have none. */
export function extent(lines) {
  const values = lines.flat().filter((value) => value != null);
  return values.length ? [Math.min(...values), Math.max(...values)] : null;
}

/** The same without wild values, which would flatten all the others. None within `tame` is wild. */
export function tameExtent(lines, tame = []) {
  const bulk = lines.map((line) => {
    const sorted = line.filter((value) => value != null).sort((a, b) => a - b);
    const rare = sorted.length < 5 ? 0 : Math.ceil(RARE * sorted.length);
    return [sorted[rare], sorted.at(-1 - rare)];
  });
  const [low, high] = extent(bulk) ?? [];
  if (!(high > low)) return extent(lines); // a flat line has nothing to lose
  const [least, most] = extent([[low - WILD * (high - low), high + WILD * (high - low)], tame]);
  return extent(lines.map((line) => line.filter((value) => value >= least && value <= most)));
}

/** A `range` with a margin, and round `ticks` in it with their `labels`. */
export function linearAxis([low, high]) {
  const margin = Math.max(MARGIN * (high - low), 1e-9 * Math.abs(high));
  const room = high > low ? margin : Math.abs(high) / 100 || 1;
  const [from, to] = [low - room, high + room];
  const power = 10 ** Math.floor(Math.log10((to - from) / MOST_TICKS));
  const within = (step) => Math.floor(to / step) - Math.ceil(from / step) + 1;
  const steps = [1, 2, 2.5, 5, 10].map((factor) => factor * power).filter((step) => within(step) >= 2);
  const step = steps.find((one) => within(one) <= MOST_TICKS) ?? steps.at(-1);
  const ticks = Array.from({ length: within(step) }, (_, tick) => (Math.ceil(from / step) + tick) * step);
  return { range: [from, to], ticks, labels: tickLabels(ticks) };
}

/** Every digit that tells the ticks apart, with a power of ten only where they would be too many to read. */
export function tickLabels(ticks) {
  const largest = Math.max(...ticks.map(Math.abs));
  const notation = largest >= 1e10 || largest < 1e-5 ? "scientific" : "standard";
  const format = new Intl.NumberFormat("en", { maximumSignificantDigits: 12, notation });
  return ticks.map((tick) => (tick ? format.format(tick) : "0"));
}
