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

/** The key in CONDITIONS of a state in REST, where two are not named as the kinds of alarm are. */
export const asCondition = (state) => ({ drifting: "drift", unusual: "watch" })[state] ?? state;

/** What is known of an asset at this moment, which is nothing if it is blind, and the fault that goes with it. */
export function conditionOf({ standing: { state, fault, blind } }) {
  return blind ? { condition: blind, fault: "" } : { condition: asCondition(state), fault: fault ?? "" };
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
