// Whether what is on the screen can be trusted, said in the banner, the bar and the tab's title.

import { el, setText, whenChanged } from "./dom.js";
import { clock } from "./format.js";
import { icon } from "./icons.js";

const banner = document.getElementById("banner");
const pulse = document.getElementById("pulse");
const failures = new Map(); // by source: its error, and since when
let service = { problems: [], unacknowledged: "" };
let heading = "";

const drawBanner = whenChanged(banner, (trouble) => {
  return trouble && [icon("offline"), el("p", el("strong", trouble.title), " ", trouble.detail)];
});

/** Record the outcome of a source's latest poll: its error, or null. */
export function reportPoll(source, error) {
  if (error) failures.set(source, { error, since: failures.get(source)?.since ?? Date.now() / 1000 });
  else failures.delete(source);
  draw();
}

export function reportService(news) {
  service = { ...service, ...news };
  draw();
}

export function setHeading(text) {
  heading = text;
  draw();
}

export const inTrouble = () => Boolean(currentTrouble());

function currentTrouble() {
  const failed = [...failures.values()];
  if (failed.some(({ error }) => error.status === 401)) {
    return { label: "Signed out", title: "Not signed in.", detail: "Choose Sign in and enter a token." };
  }
  const lost = failed.find(({ error }) => error.status === 0);
  if (lost) {
    const detail = `Nothing here has been live since ${clock(lost.since)}. Trying again every second.`;
    return { label: "Offline", title: "No connection to somwatch.", detail };
  }
  if (service.problems.length) {
    return { label: "Not live", title: "Monitoring is impaired.", detail: service.problems.join(" ") };
  }
  if (!failed.length) return null;
  const [{ error, since }] = failed;
  return {
    label: "Not live",
    title: `This page has not updated since ${clock(since)}.`,
    detail: error.message,
  };
}

function draw() {
  const trouble = currentTrouble();
  drawBanner(trouble);
  banner.hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  if (trouble || service.heardAt) setText(pulse, trouble?.label ?? `Connected ${clock(service.heardAt)}`);
  const flag = trouble?.label.toUpperCase() ?? service.unacknowledged;
  document.title = `${flag && `(${flag}) `}${heading} · somwatch`;
}
