// Numbers, times and names as an operator reads them.

export const NOTHING = "–";

const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const timeOfDay = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const clockFormat = new Intl.DateTimeFormat("en-GB", timeOfDay);
const dateFormat = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric" });

export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** To three digits, or to so many decimals. */
export function number(value, decimals) {
  if (value == null) return NOTHING;
  if (decimals == null) return (Math.abs(value) >= 100 ? whole : significant).format(value);
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export function quantity(value, unit, decimals) {
  return value != null && unit ? `${number(value, decimals)} ${unit}` : number(value, decimals);
}

/** The decimals that tell these values apart, as in 1013.2 against 1013.9. None for constant values. */
export function decimalsFor(values) {
  const known = values.filter((value) => value != null).sort((a, b) => a - b);
  const range = known.at(-1) - known[0];
  return range > 0 ? Math.min(Math.max(Math.round(2 - Math.log10(range)), 0), 8) : undefined;
}

export function percent(share) {
  return share == null ? NOTHING : `${Math.round(100 * share)}%`;
}

export function count(amount, noun) {
  return `${whole.format(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function duration(seconds) {
  if (seconds == null) return NOTHING;
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 100 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Number((seconds / 3600).toFixed(seconds < 10 * 3600 ? 1 : 0))} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** By the service's `now`, since the browser's clock may be wrong. A healthy feed does not flicker. */
export function age(time, now) {
  if (time == null) return "never";
  const seconds = (new Date(now) - Date.parse(time)) / 1000;
  return seconds < 3 ? "just now" : `${duration(seconds)} ago`;
}

// Times are ISO strings or epoch seconds, and are shown in the browser's zone.
const asDate = (time) => new Date(typeof time === "number" ? 1000 * time : time);

export const clock = (time) => clockFormat.format(asDate(time));

export function moment(time) {
  return time == null ? NOTHING : `${dateFormat.format(asDate(time))}, ${clock(time)}`;
}

export const words = (name) => (name ?? "").replaceAll("_", " ");

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const modelReference = ({ name, version }) => `${name}:${version}`;

/** The time to fault and its range, both "" when the detector withholds them. */
export function timeToFault({ drift_eta_s: eta, drift_eta_low_s: low, drift_eta_high_s: high }) {
  if (eta == null) return { likely: "", range: "" };
  const span = high == null ? `${duration(low)} or more` : `${duration(low)} to ${duration(high)}`;
  const range = span.replace(/ (\w+) to (\S+) \1$/, " to $2 $1"); // the same unit is said once
  return { likely: `about ${duration(eta)}`, range: low == null ? "" : range };
}
