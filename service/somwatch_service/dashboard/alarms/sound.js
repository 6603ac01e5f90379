// An optional chime: for each new announcement, and every minute while an alarm stands unacknowledged or
// none could be heard of.

import { el, fill, setAttribute } from "../page/dom.js";
import { icon } from "../page/icons.js";

const CHOICE = "somwatch.sound";
const REMIND_MS = 60_000;
const QUIET_MS = 5000; // after a chime, so that a flood is no siren
const BLIND_MS = 15_000; // a shorter break, as for a restart, passes in silence
const TONES_HZ = [880, 660, 880];
const TONE_S = 0.18;

/**
 * Give `{button, hear(counts), watch(blind)}`. `counts` are the service's of its open alarms, and `blind` says
 * whether a new one would now go unnoticed.
 */
export function alarmSound() {
  let audio;
  let announced = 0; // the latest announcement that has been sounded, or has passed with the sound off
  let chimedAt = -Infinity;
  let blindSince = null;
  const wanted = () => localStorage.getItem(CHOICE) === "on";
  // A browser keeps a page silent until someone has pressed something on it.
  const allowed = () => navigator.userActivation?.hasBeenActive ?? true;
  const button = el("button.plain.sound", { onclick, "aria-label": "Alarm sound" });
  let drawn;

  function onclick() {
    // The press that lets a blocked sound play is not meant to turn it off.
    if (drawn !== "blocked") localStorage.setItem(CHOICE, wanted() ? "off" : "on");
    if (wanted()) chime();
    draw();
  }

  function draw() {
    const state = !wanted() ? "off" : allowed() ? "on" : "blocked";
    if (state === drawn) return;
    drawn = state;
    setAttribute(button, "aria-pressed", String(wanted()));
    setAttribute(button, "data-sound", state);
    button.title = state === "blocked" ? "Press to let the alarm sound play" : `The alarm sound is ${state}`;
    fill(button, icon(state === "on" ? "sound" : "silent"));
  }

  function chime() {
    chimedAt = performance.now();
    audio ??= new AudioContext();
    audio.resume();
    TONES_HZ.forEach((frequency, place) => {
      const start = audio.currentTime + place * TONE_S;
      const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
      volume.gain.setValueAtTime(0.4, start).exponentialRampToValueAtTime(0.01, start + TONE_S);
      tone.connect(volume).connect(audio.destination);
      tone.start(start);
      tone.stop(start + TONE_S);
    });
  }

  function hear({ unacknowledged, announced_at: at }) {
    draw();
    const [latest, since] = [Date.parse(at) || 0, performance.now() - chimedAt];
    const due = (latest > announced && since > QUIET_MS) || (unacknowledged > 0 && since > REMIND_MS);
    if (drawn === "on" && due) chime();
    if (drawn === "off" || (drawn === "on" && due)) announced = Math.max(announced, latest);
  }

  function watch(blind) {
    draw();
    const now = performance.now();
    blindSince = blind ? (blindSince ?? now) : null;
    if (drawn === "on" && blind && now - blindSince > BLIND_MS && now - chimedAt > REMIND_MS) chime();
  }

  draw();
  return { button, hear, watch };
}
