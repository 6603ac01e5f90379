// Which model watches which assets.

import { get, path, post, put, remove } from "../page/api.js";
import { ask, field, toast } from "../page/dialog.js";
import { el } from "../page/dom.js";
import { byName, count } from "../page/format.js";
import { needs, operatorName } from "../page/operator.js";
import { select, table } from "../page/parts.js";

const CHANGEOVER = "Open alarms stay, and no reading is lost.";

/** `served` counts the assets under each assignment, and under "" those that the default serves. */
export function assignmentsPanel({ models, default: fallback, served }) {
  const names = models.map(({ name }) => name);
  const assigned = models.flatMap(({ name, assets }) => assets.map((pattern) => [pattern, name]));
  const covers = (pattern) => (served[pattern] ? count(served[pattern], "asset") : "No asset yet");
  const rows = assigned
    .sort(([a], [b]) => byName(a, b))
    .map(([pattern, name]) => [
      pattern,
      name,
      covers(pattern),
      el("div.buttons", assignButton("Change…", names, pattern, name), removeButton(pattern)),
    ]);
  const others = assigned.length ? "Every other asset" : "Every asset";
  rows.push([el("em", others), fallback, covers(""), names.length > 1 && defaultButton(names, fallback)]);
  return el(
    "section.panel.assignments",
    el("header", el("h2", "Assignments"), el("div.tools", assignButton("Assign…", names))),
    table(["Assets", "Model", "Now covers", ""], rows),
  );
}

function adminButton(label, dialog) {
  return el("button", { onclick: () => ask(dialog()), ...needs("admin") }, label);
}

function modelField(names, chosen) {
  const options = names.map((name) => [name, name]);
  return field("Model", select({ name: "model" }, options, chosen));
}

function assignButton(label, names, pattern, chosen) {
  const hint = "* stands for any text, and ? for one character. A full name wins, and then the longest pattern.";
  const typed = { name: "asset", required: true, pattern: ".*\\S.*", maxlength: 200, autocapitalize: "none" };
  return adminButton(label, () => ({
    title: pattern ? `Change the model of ${pattern}` : "Assign a model",
    text: `It takes over at once. ${CHANGEOVER}`,
    confirm: "Assign",
    fields: [
      !pattern && field("Asset or pattern", el("input", typed), hint),
      modelField(names, chosen),
    ],
    async submit({ asset: given, model }) {
      const asset = pattern ?? given.trim();
      await put(path`assignments/${asset}`, { model }, { by: operatorName() });
      const covered = (await get("models")).served[asset];
      toast(
        covered
          ? `${model} now watches ${asset}: ${count(covered, "asset")}.`
          : `${asset} is assigned to ${model}, but covers no asset yet. Letter case counts.`,
      );
    },
  }));
}

function removeButton(pattern) {
  return adminButton("Remove…", () => ({
    title: `Remove the assignment of ${pattern}?`,
    text: `Another pattern that matches takes over, or else the default model. ${CHANGEOVER}`,
    confirm: "Remove",
    submit: () => remove(path`assignments/${pattern}`, { by: operatorName() }),
  }));
}

function defaultButton(names, fallback) {
  return adminButton("Change the default…", () => ({
    title: "Change the default model",
    text: `It takes over every asset that has no assignment. ${CHANGEOVER}`,
    confirm: "Make default",
    fields: modelField(names, fallback),
    submit: ({ model }) => post(path`models/${model}/default`, {}, { query: { by: operatorName() } }),
  }));
}
