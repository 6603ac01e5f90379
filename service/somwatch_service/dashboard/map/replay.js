// The path on the map up to the cursor, with a slider and a button that move the cursor.

import { followsGap } from "../charts/series.js";
import { el, setAttribute, whenChanged } from "../page/dom.js";
import { modelReference, moment } from "../page/format.js";
import { icon } from "../page/icons.js";

const [TICK_MS, TICKS] = [80, 150]; // a replay takes 12 s, or less if there are fewer rows
const TONES = { drifting: "drift", fault: "fault", unknown: "unknown", no_data: "no_data" };

const UNJUDGED = "There is no dot: nothing was judged at this time.";
const REMOVED = "There is no dot: the version of the model that judged this time is no longer stored.";

/**
 * Each reading is drawn on the map of the version that judged it, since its unit means nothing on another.
 * `load(reference)` gives a version, or null if it is gone.
 * `prepare(series, model, status)` comes before the timeline changes to that series.
 */
export function mapReplay(page, timeline, map, load) {
  const slider = el("input", { type: "range", min: 0, "aria-label": "Time on the map", oninput: scrub });
  const [button, time] = [el("button.plain", { onclick: () => (timer ? stop() : play()) }), el("span.when")];
  const drawButton = whenChanged(button, (playing) => icon(playing ? "stopped" : "play"));
  const versions = new Map(); // by reference: the model, null if it is gone, and undefined until it comes
  let present, judges, traced, status, timer, drawn;

  function fetch(reference) {
    versions.set(reference, undefined);
    load(reference).then(
      (model) => {
        versions.set(reference, model);
        drawn = null;
        draw();
      },
      () => versions.delete(reference), // the next draw asks again
    );
  }

  /** The map for a reference, the rows' places on it, and why a row that was judged has none. */
  function trace(reference) {
    if (reference && !versions.has(reference)) fetch(reference);
    const { series } = timeline;
    const model = versions.get(reference);
    if (!model) return [present, [], model === null ? REMOVED : "Fetching its map…"];
    if (!traced.has(model)) {
      traced.set(model, map.placesOf(model, { ...series, bmu: series.paths[reference] }, status.fault));
    }
    return [model, traced.get(model), UNJUDGED];
  }

  function draw() {
    if (!present) return;
    const { series, rows } = timeline;
    const [row, cursor] = [timeline.row(), timeline.cursor()];
    const at = row === null ? cursor : series.t[row];
    const past = rows.filter((one) => series.t[one] <= at);
    slider.max = Math.max(rows.length - 1, 0);
    slider.value = past.length - 1;
    slider.disabled = button.disabled = rows.length < 2;
    // The middle of the last bucket can lie after the latest reading.
    time.textContent = at === null ? "" : moment(Math.min(at, timeline.span?.[1] ?? at));
    setAttribute(slider, "aria-valuetext", time.textContent);
    button.title = button.ariaLabel = timer ? "Stop the replay" : "Replay the path";
    drawButton(Boolean(timer));
    if (drawn === `${row} ${past.length}`) return;
    drawn = `${row} ${past.length}`;

    const [model, places, lack] = trace(judges[past.findLast((one) => judges[one])]);
    const resumed = past.findLastIndex((one) => followsGap(series, one));
    const unbroken = row === null ? [] : past.slice(Math.max(resumed, 0));
    // At its end the series is in the condition that its alarms say, which does not flicker.
    const steady = row === series.t.length - 1 && status.condition;
    map.follow(model, present, {
      visited: past.map((one) => places[one]).filter(Boolean),
      path: unbroken.map((one) => places[one]).filter(Boolean),
      here: places[row] ?? null,
      absence: judges[row] ? lack : UNJUDGED,
      condition: steady || (TONES[series.state[row]] ?? "normal"),
      fault: (steady && status.fault) || places[row]?.fault,
    });
  }

  /** The last place is no cursor at all, so that the map goes on following new readings. */
  function moveTo(place) {
    const { rows } = timeline;
    timeline.change({ pinned: place < rows.length - 1 ? timeline.timeOf(rows[place]) : null, hovered: null });
  }

  function scrub() {
    const place = slider.valueAsNumber;
    stop();
    moveTo(place);
  }

  function play() {
    timer = setInterval(() => {
      const { rows, pinned } = timeline;
      const next =
        rows.findLastIndex((row) => timeline.timeOf(row) <= pinned) + Math.ceil(rows.length / TICKS);
      if (pinned === null || next >= rows.length - 1) stop();
      moveTo(pinned === null ? Infinity : next);
    }, TICK_MS);
    moveTo(timeline.cursor() === null ? 0 : slider.valueAsNumber);
  }

  function stop() {
    timer = clearInterval(timer);
    draw();
  }

  timeline.listen(draw);
  page.signal.addEventListener("abort", () => clearInterval(timer));
  return {
    node: el("div.replay", button, slider, time),
    prepare({ t, paths }, model, latest) {
      const references = Object.keys(paths);
      judges = t.map((_, row) => references.find((reference) => paths[reference][row] !== null));
      [present, traced, status, drawn] = [model, new Map(), latest, null];
      if (model) versions.set(modelReference(model), model);
    },
  };
}
