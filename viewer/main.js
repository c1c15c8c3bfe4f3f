import { parseData } from "./data/data.js";
import { CallTree } from "./graphs/call_tree.js";
import { Flames } from "./graphs/flames.js";
import { StackChart } from "./graphs/stack_chart.js";
import { Timeline } from "./graphs/timeline.js";
import { fillLegend } from "./graphs/tones.js";
import { Details } from "./panels/details.js";
import { FunctionTable } from "./panels/functions.js";
import { byId, hideTooltip } from "./parts/dom.js";
import { Header } from "./parts/header.js";
import { listenToKeys } from "./parts/keys.js";
import { offerMenuOnRows } from "./parts/menu.js";
import { StatusBar } from "./parts/status.js";
import { Toolbar } from "./parts/toolbar.js";
import { renderTrail } from "./parts/trail.js";
import { View } from "./state/view.js";

function start() {
  const view = new View(parseData(byId("data").textContent ?? ""));
  byId("data").remove();
  view.listeners.push(hideTooltip, () => renderTrail(view));
  // The bars come before the graphs, which get the room that those leave.
  const parts = [
    Header,
    Toolbar,
    StatusBar,
    Timeline,
    Flames,
    CallTree,
    StackChart,
    FunctionTable,
    Details,
  ];
  for (const Part of parts) {
    const part = new Part(view);
    view.listeners.push(() => part.render());
  }
  fillLegend(view);
  listenToKeys(view);
  offerMenuOnRows(view);
  view.notify();
  view.history.restoreScrolling();
}

start();
