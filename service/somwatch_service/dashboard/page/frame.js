// The bar above every view: the service's health, the unacknowledged alarms, and who is signed in.

import { get } from "./api.js";
import { el, fill, setText, whenChanged } from "./dom.js";
import { icon } from "./icons.js";
import { reportPoll, reportService } from "./liveness.js";
import { askWho, operatorLabel, tokenRefused, tokenAccepted } from "./operator.js";
import { poll } from "./poll.js";

const MOST_COUNTED = 99;

export function watchService() {
  const counter = document.getElementById("unacknowledged");
  const operator = document.getElementById("operator");
  const drawWarnings = whenChanged(document.getElementById("warnings"), (warnings) => {
    return warnings.map((warning) => el("p", icon("watch"), warning));
  });
  const label = el("span");
  fill(operator, icon("person"), label);
  operator.addEventListener("click", askWho);

  async function check() {
    const status = await get("status");
    tokenAccepted(status);
    reportService({ problems: status.problems, heardAt: Date.now() / 1000 });
    drawWarnings(status.warnings);
    if (!status.redis_up) return;
    const { alarms } = await get("alarms", { state: "unacknowledged", limit: MOST_COUNTED + 1 });
    const unacknowledged = alarms.length > MOST_COUNTED ? `${MOST_COUNTED}+` : String(alarms.length || "");
    setText(counter, unacknowledged);
    counter.hidden = !unacknowledged;
    counter.title = `${unacknowledged} unacknowledged`;
    reportService({ unacknowledged });
  }

  function report(error) {
    reportPoll("frame", error);
    if (error?.status === 401) tokenRefused();
    setText(label, operatorLabel());
  }

  poll(check, { everyMs: 1000, report });
}
