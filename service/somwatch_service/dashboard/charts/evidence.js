// The readings that were kept with an alarm, on the map and in the charts.

import { path, queryString } from "../page/api.js";
import { el, setAttribute } from "../page/dom.js";
import { empty } from "../page/parts.js";
import { chosenPeriod, during } from "./period.js";
import { chartsAndMap } from "./picture.js";
import { extent } from "./scale.js";
import { sensorChoice } from "./sensor-choice.js";
import { fromReadings, spanOf } from "./series.js";

/** `show(alarm)` fetches and draws its evidence. It gives the model that judged that, if it is stored. */
export function evidencePicture(page) {
  const [sensors, period] = [sensorChoice(page), chosenPeriod(page, draw)];
  const nothing = empty("There are no readings to draw.");
  const wider = el("a", "See this period in the asset's trend");
  const picture = chartsAndMap(page, period, sensors.node, wider);
  let content, drawn;

  function draw() {
    picture.show({ ...content, span: period.fixed() ?? content.bounds });
  }

  async function show(alarm) {
    const { trend, during: inAlarm } = await sensors.fetch(path`alarms/${alarm.id}/evidence`, [alarm]);
    const model = trend.t.length ? await picture.load(trend.model) : null;
    [nothing.hidden, picture.node.hidden] = [trend.t.length > 0, !trend.t.length];
    const status = { condition: alarm.kind, fault: alarm.fault, blame: alarm.blame };
    const key = JSON.stringify([
      trend.t.length,
      trend.t.at(-1),
      trend.sensors.map(({ sensor }) => sensor),
      status,
    ]);
    if (page.signal.aborted || !trend.t.length || key === drawn) return model;
    drawn = key;

    const series = sensors.narrow(fromReadings(trend), model);
    const bounds = spanOf(series);
    const alarmed = trend.t.filter((_, row) => inAlarm[row]);
    content = { series, bounds, model, status, alarmed: extent([alarmed]) };
    setAttribute(wider, "href", path`#/assets/${alarm.asset}` + queryString(during(bounds)));
    draw();
    return model;
  }

  picture.node.hidden = true;
  return { node: el("div", nothing, picture.node), show };
}
