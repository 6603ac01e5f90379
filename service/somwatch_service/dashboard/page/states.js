// What an asset's condition is called, how it looks, and which is worse.

import { el } from "./dom.js";
import { icon } from "./icons.js";

/** Worst first. The keys include every kind of alarm. */
export const CONDITIONS = {
  fault: "Fault",
  unknown: "Unknown fault",
  not_watched: "Not watched",
  no_data: "No data",
  drift: "Drifting",
  sensor: "Sensor fault",
  unfamiliar: "Unfamiliar",
  watch: "Unusual",
  stopped: "Stopped",
  normal: "Normal",
};

/** In these, the last verdict says nothing of the asset now. */
export const BLIND = ["not_watched", "no_data"];

/**
 * An asset's condition, and the fault that goes with it, given its open alarms.
 *
 * This follows the alarm conditions, which have delays and a deadband, so it does not flicker. A reading
 * past the limit that has raised no alarm yet is only "unusual".
 */
export function conditionOf({ watched, silent, verdict }, alarms) {
  if (!watched) return { condition: "not_watched", fault: "" };
  if (silent || !verdict) return { condition: "no_data", fault: "" };
  // A fault in back-filled readings is not the asset's condition now.
  const over = (kind) => {
    const active = alarms.filter((alarm) => alarm.active && alarm.kind === kind);
    return !verdict.past && active.length > 0 && active.every(({ past }) => past);
  };
  const standing = Object.keys(CONDITIONS).find((kind) => verdict.alarms.includes(kind) && !over(kind));
  if (standing === "fault" || standing === "drift") {
    const steady = alarms.find(({ active, kind }) => active && kind === standing)?.fault;
    return {
      condition: standing,
      fault: steady ?? (standing === "fault" ? verdict.fault : verdict.drift_fault),
    };
  }
  if (!standing && verdict.unfamiliar) return { condition: "unfamiliar", fault: "" };
  const condition =
    standing ?? (["normal", "stopped", "no_data"].includes(verdict.state) ? verdict.state : "watch");
  return { condition, fault: "" };
}

/** It has been off since its first reading, and has not been given a baseline since. */
export const needsBaseline = ({ verdict, baseline_id: given }) => !given && verdict?.baseline === "needed";

/** What is wrong with a blamed sensor. */
export const SYMPTOMS = {
  high: "high",
  low: "low",
  above_limit: "above its limit",
  below_limit: "below its limit",
  running_high: "running high",
  running_low: "running low",
  unsteady: "unsteady",
  standstill: "not changing",
  leapt: "leapt, or in another unit",
};

export function badge(condition, label = CONDITIONS[condition]) {
  return el("span.badge", { "data-tone": condition }, icon(condition), label);
}
