// The path on the map up to the cursor, with a slider and a button that move the cursor.

import { followsGap } from "../charts/series.js";
import { el, setAttribute, whenChanged } from "../page/dom.js";
import { moment } from "../page/format.js";
import { icon } from "../page/icons.js";

const [TICK_MS, TICKS] = [80, 150]; // a replay takes 12 s, or less if there are fewer rows
const TONES = { drifting: "drift", fault: "fault", unknown: "unknown", no_data: "no_data" };

/** `prepare(series, status)` comes before the timeline changes to that series. It is null without a map. */
export function mapReplay(page, timeline, map) {
  const slider = el("input", { type: "range", min: 0, "aria-label": "Time on the map", oninput: scrub });
  const [button, time] = [el("button.plain", { onclick: () => (timer ? stop() : play()) }), el("span.when")];
  const drawButton = whenChanged(button, (playing) => icon(playing ? "stopped" : "play"));
  let tracer, places, status, timer, drawn;

  function draw() {
    if (!places) return;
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

    const unbroken =
      row === null
        ? []
        : past.slice(
            Math.max(
              past.findLastIndex((one) => followsGap(series, one)),
              0,
            ),
          );
    // At its end the series is in the condition that its alarms say, which does not flicker.
    const steady = row === series.t.length - 1 && status.condition;
    tracer.follow({
      visited: past.map((one) => places[one]).filter(Boolean),
      path: unbroken.map((one) => places[one]).filter(Boolean),
      here: places[row] ?? null,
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
    prepare(series, latest) {
      tracer = series && map.tracer();
      [places, status, drawn] = [tracer?.placesOf(series, latest.fault), latest, null];
    },
  };
}
