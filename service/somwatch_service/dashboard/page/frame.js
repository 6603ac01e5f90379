// The bar above every view: the service's health, the alarms to acknowledge, and who is signed in.

import { alarmSound } from "../alarms/sound.js";
import { get } from "./api.js";
import { el, fill, setText, whenChanged } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";
import { reportPoll, reportService } from "./liveness.js";
import { askWho, operatorLabel, tokenRefused, tokenAccepted } from "./operator.js";
import { poll } from "./poll.js";

export function watchService() {
  const counter = document.getElementById("unacknowledged");
  const operator = document.getElementById("operator");
  const drawWarnings = whenChanged(document.getElementById("warnings"), (warnings) => {
    return warnings.map((warning) => el("p", icon("watch"), warning));
  });
  const label = el("span");
  fill(operator, icon("person"), label);
  operator.addEventListener("click", () => askWho());
  const sound = alarmSound();
  operator.before(sound.button);
  // For whatever sticks just below the bar or above the dock, whose heights change.
  for (const name of ["top", "dock"]) {
    const edge = document.querySelector(`.${name}`);
    const measure = () => document.documentElement.style.setProperty(`--${name}`, `${edge.offsetHeight}px`);
    new ResizeObserver(measure).observe(edge);
  }

  let ready;

  async function check() {
    const status = await get("status");
    ({ ready } = status);
    tokenAccepted(status);
    reportService({ problems: status.problems, heardAt: Date.now() / 1000 });
    drawWarnings(status.warnings);
    if (!status.redis_up) return;
    const counts = await get("alarms/counts");
    const unacknowledged = counts.awaiting ? number(counts.awaiting) : "";
    setText(counter, unacknowledged);
    counter.hidden = !unacknowledged;
    counter.title = `${unacknowledged} to acknowledge`;
    reportService({ unacknowledged });
    sound.hear(counts);
  }

  function report(error) {
    reportPoll("frame", error);
    sound.watch(Boolean(error) || !ready);
    if (error?.status === 401) tokenRefused();
    setText(label, operatorLabel());
  }

  poll(check, { everyMs: 1000, report });
}
