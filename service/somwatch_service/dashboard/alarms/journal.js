// The record of who did what to an alarm or a baseline, when and why.

import { path } from "../page/api.js";
import { el } from "../page/dom.js";
import { capital, moment, words } from "../page/format.js";
import { table } from "../page/parts.js";
import { CONDITIONS } from "../page/states.js";
import { OUTCOMES } from "./notes.js";

export const EVENTS = {
  raised: "Raised",
  escalated: "Escalated",
  updated: "Updated",
  returned: "Cleared",
  superseded: "Superseded",
  ack: "Acknowledged",
  unack: "Acknowledgement undone",
  shelve: "Shelved",
  unshelve: "Unshelved",
  shelf_expired: "Shelf time ended",
  suppress: "Suppressed",
  unsuppress: "Suppression ended",
  remove_from_service: "Taken out of service",
  return_to_service: "Returned to service",
  note: "Note",
  outcome: "Outcome",
  retired: "Asset retired",
  baseline_set: "Baseline set",
  baseline_undone: "Baseline undone",
  baseline_collecting: "Baseline being collected",
  baseline_cancelled: "Baseline cancelled",
  baseline_failed: "Baseline failed",
  baseline_retired: "Baseline retired",
};

/** What an alarm is about, in a word or two. */
export function subject({ kind, fault }) {
  if (kind === "drift" && fault) return `Drift toward ${words(fault)}`;
  return kind === "fault" ? capital(words(fault)) : CONDITIONS[kind];
}

function happening(action, alarm) {
  if (action === "outcome") return `Outcome: ${OUTCOMES[alarm.outcome]?.toLowerCase() ?? "taken back"}`;
  return EVENTS[action] ?? capital(words(action));
}

export function journalTable(events) {
  const row = ({ at, action, refused, alarm, asset, message, by, reason }) => [
    moment(at),
    el("strong", (refused ? "Refused: " : "") + happening(action, alarm)),
    alarm
      ? el("a", { href: path`#/alarms/${alarm.id}` }, `${alarm.asset}: ${subject(alarm)}`)
      : el("a", { href: path`#/assets/${asset}` }, message),
    by,
    reason,
  ];
  return table(["When", "What", "Subject", "Who", "Remark"], events.map(row), "Nothing is recorded.");
}
