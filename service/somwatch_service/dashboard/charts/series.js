// What the charts and the map draw, in one form for single readings and for the trend's buckets.
//
// A series has a row for each time `t` that has data. `score`, `drift` and each of `sensors` have `mean`,
// and for buckets also `min` and `max`. `step` is a bucket's length in seconds, and 0 for readings. Rows
// that are more than `gap` seconds apart are not joined. `paths` has each row's unit under the version of
// the model that judged it, as `{version: units}`.

const GAP_INTERVALS = 5; // usual intervals between readings, past which some are plainly missing
const WIDE = 0.02; // of the span: a longer bucket is too wide to be drawn as only a point

export const seconds = (time) => Date.parse(time) / 1000;

export const isoTime = (time) => new Date(Math.round(1000 * time)).toISOString();

const picked = (paths, pick) => Object.fromEntries(Object.entries(paths).map(([key, bmu]) => [key, pick(bmu)]));

/** From the `trend` of an asset or of evidence. */
export function fromReadings({ t, bmu_by_model: paths, state, score, drift_progress: drift, sensors }) {
  // Back-filled readings arrive out of order.
  const order = [...t.keys()].sort((a, b) => t[a] - t[b]);
  const pick = (column) => order.map((row) => column[row]);
  const times = pick(t);
  const intervals = times.slice(1).map((time, row) => time - times[row]);
  const sorted = intervals.filter(Boolean).sort((a, b) => a - b);
  return {
    t: times,
    step: 0,
    gap: GAP_INTERVALS * (sorted[(sorted.length - 1) >> 1] ?? 0),
    paths: picked(paths, pick),
    state: pick(state),
    score: { mean: pick(score) },
    drift: { mean: pick(drift) },
    sensors: sensors.map(({ sensor, unit, actual, expected }) => {
      return { sensor, unit, mean: pick(actual), expected: pick(expected) };
    }),
  };
}

/** From the trend route. It leaves a bucket empty only in a gap. */
export function fromBuckets({ time, step_s: step, bmu_by_model: paths, state, score, drift, sensors }) {
  const filled = [...time.keys()].filter((row) => state[row] != null);
  const pick = (column) => filled.map((row) => column[row]);
  const spread = ({ min, mean, max }) => ({ min: pick(min), mean: pick(mean), max: pick(max) });
  return {
    t: pick(time).map((start) => seconds(start) + step / 2),
    step,
    gap: 1.5 * step,
    paths: picked(paths, pick),
    state: pick(state),
    score: spread(score),
    drift: spread(drift),
    sensors: Object.entries(sensors).map(([sensor, values]) => {
      return { sensor, unit: values.unit, ...spread(values), expected: pick(values.expected) };
    }),
  };
}

/** From the first row to the last. A single row gets a minute around it. */
export function spanOf({ t }) {
  return t.at(-1) > t[0] ? [t[0], t.at(-1)] : [t[0] - 30, t[0] + 30];
}

export const followsGap = ({ t, gap }, row) => t[row] - t[row - 1] > gap;

/** The rows that lie between two times. */
export function rowsIn({ t, step }, [from, to]) {
  return [...t.keys()].filter((row) => t[row] + step / 2 >= from && t[row] - step / 2 <= to);
}

/** Of `rows`, the one nearest to a time, or null if the time is in a gap by more than `slack` seconds. */
export function rowAt({ t, gap }, rows, time, slack) {
  const away = (row) => Math.abs(t[row] - time);
  const nearest = rows.reduce((best, row) => (away(row) < away(best) ? row : best), rows[0]);
  return away(nearest) <= Math.max(gap / 2, slack) ? nearest : null;
}

/** The times and some lines as a chart takes them, with an empty row in each gap. */
export function withGaps(series, lines) {
  const { t } = series;
  const broken = (line, filler) => {
    return line.flatMap((value, row) => (followsGap(series, row) ? [filler(row), value] : [value]));
  };
  return [broken(t, (row) => (t[row - 1] + t[row]) / 2), ...lines.map((line) => broken(line, () => null))];
}

/** A bucket is drawn at its middle. Where a wide one reaches over an end of the span, its lines go on to there. */
export function toEdges(columns, { step }, [from, to]) {
  const [times, ...lines] = columns;
  const reaches = (away) => step > WIDE * (to - from) && away > 0 && away <= step / 2;
  const [before, after] = [reaches(times[0] - from), reaches(to - times.at(-1))];
  const between = (first, line, last) => [...(before ? [first] : []), ...line, ...(after ? [last] : [])];
  return [between(from, times, to), ...lines.map((line) => between(line[0], line, line.at(-1)))];
}
