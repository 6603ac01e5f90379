// Starts the page: the routes, and the parts of the frame that outlive every view.

import { watchService } from "./page/frame.js";
import { startRouter } from "./page/router.js";
import { startTheme } from "./page/theme.js";
import { alarmView } from "./views/alarm.js";
import { alarmHistoryView, journalView, openAlarmsView } from "./views/alarms.js";
import { assetView } from "./views/asset.js";
import { fleetView } from "./views/fleet.js";
import { modelView } from "./views/model.js";
import { modelsView } from "./views/models.js";
import { performanceView } from "./views/performance.js";
import { receiversView } from "./views/receivers.js";
import { reportView } from "./views/report.js";
import { sourcesView } from "./views/sources.js";

startTheme(document.getElementById("theme"));
watchService();
startRouter([
  { path: [], section: "fleet", view: fleetView },
  { path: ["assets", "*"], section: "fleet", view: assetView },
  { path: ["alarms"], section: "alarms", view: openAlarmsView },
  { path: ["alarms", "history"], section: "alarms", view: alarmHistoryView },
  { path: ["alarms", "journal"], section: "alarms", view: journalView },
  { path: ["alarms", "receivers"], section: "alarms", view: receiversView },
  { path: ["alarms", "*"], section: "alarms", view: alarmView },
  { path: ["performance"], section: "performance", view: performanceView },
  { path: ["report"], section: "report", view: reportView },
  { path: ["models"], section: "models", view: modelsView },
  { path: ["models", "*", "*"], section: "models", view: modelView },
  { path: ["sources"], section: "sources", view: sourcesView },
]);
