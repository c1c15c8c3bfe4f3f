import { Controls } from "./controls.js";
import { parseData } from "./data.js";
import { renderDetails } from "./details.js";
import { byId } from "./dom.js";
import { Flames } from "./flames.js";
import { FunctionTable } from "./functions.js";
import { Timeline } from "./timeline.js";
import { View } from "./view.js";

function start() {
  const view = new View(parseData(byId("data").textContent ?? ""));
  byId("data").remove();
  for (const Part of [Controls, Timeline, Flames, FunctionTable]) {
    const part = new Part(view);
    view.listeners.push(() => part.render());
  }
  view.listeners.push(() => renderDetails(view));
  view.notify();
}

start();
