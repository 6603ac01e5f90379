// One alarm, with its evidence and its record.

import { journalTable, subject } from "../alarms/journal.js";
import { alarmList } from "../alarms/list.js";
import { noteList } from "../alarms/notes.js";
import { teachButtons } from "../alarms/teach.js";
import { shiftBaselineButton } from "../baselines/actions.js";
import { evidencePicture } from "../charts/evidence.js";
import { get, path } from "../page/api.js";
import { el, setText, whenChanged } from "../page/dom.js";
import { setHeading } from "../page/liveness.js";
import { assetLink, modelLink, panel } from "../page/parts.js";

export function alarmView(page, id) {
  const [title, links, teaching, journal] = [
    el("h1", "Alarm"),
    el("p.tools.standing"),
    el("div.tools"),
    el("div.journal"),
  ];
  const card = alarmList({ alone: true });
  const notes = el("div");
  const drawNotes = whenChanged(notes, (written) => written.length > 0 && panel("Notes", noteList(written)));
  let journalled; // the revision up to which the journal is drawn
  const picture = evidencePicture(page);
  const caption = el("span.quiet");
  const drawJournal = whenChanged(journal, journalTable);
  const drawTeaching = whenChanged(teaching, ([faults, asset]) => [
    asset && shiftBaselineButton("button", asset, { alarm: id }),
    faults && teachButtons(id, faults, Boolean(asset)),
  ]);
  const drawLinks = whenChanged(links, ([asset, model]) => [
    el("span", "Live view of ", assetLink(asset)),
    model && el("span", "Model ", modelLink(model)),
  ]);

  // Evidence may be gone while the alarm is still on record.
  async function showEvidence(alarm) {
    try {
      const { kind, active, asset } = alarm;
      const model = await picture.show(alarm);
      const lasting = active && kind !== "no_data" && kind !== "sensor";
      drawTeaching([kind !== "no_data" && (model?.faults ?? []), lasting && asset]);
      setText(caption, "The readings before the alarm and, shaded, from its start");
    } catch (error) {
      if (error.status !== 404) throw error;
      setText(caption, error.message);
      picture.node.hidden = true;
    }
  }

  page.poll(1000, async () => {
    const alarm = await get(path`alarms/${id}`);
    if (page.signal.aborted) return;
    setText(title, `${alarm.asset}: ${subject(alarm)}`);
    setHeading(title.textContent);
    card.show([alarm]);
    drawNotes(alarm.notes);
    drawLinks([alarm.asset, alarm.model]);
    if (journalled !== alarm.revision) {
      drawJournal((await get("history", { alarm: id, limit: 1000 }, { timeout: 30_000 })).events);
      journalled = alarm.revision;
    }
    if (!picture.node.hidden) await showEvidence(alarm);
  });

  return [
    el("div.heading", title, links),
    card.node,
    notes,
    el("div.heading", el("h2", "Evidence"), caption, teaching),
    picture.node,
    panel("Journal", journal),
  ];
}
