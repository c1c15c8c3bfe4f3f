import { metricNamed } from "../data/data.js";
import { byId, element, refill } from "../parts/dom.js";
import { shownFunction } from "../state/ranking.js";
import { assemblyPanel } from "./assembly.js";
import { callsPanel } from "./calls.js";
import { centerLine } from "./listing.js";
import { markersPanel } from "./markers.js";
import { sourcePanel } from "./source.js";
import { waitsPanel } from "./waits.js";
/** @import {View} from "../state/view.js" */

/** @param {View} view */
function summaryPanel({ data, state }) {
  const filters = data.filters.length > 0 ? [`Filtered with ${data.filters.join(" ")}`] : [];
  const lines = [...(data.comparison ?? data.metrics[state.metric]).summary, ...filters];
  const paragraphs = lines.map((line) => element("p", "", line));
  return [element("div", "scrolling", element("h2", "", data.title), ...paragraphs)];
}

/**
 * The head of a panel about one function: its full name, which the lists have shortened.
 * @param {View} view
 * @param {number} func
 */
function functionHeading(view, func) {
  const name = view.data.functions.name[func];
  return Object.assign(element("h2", "heading", name), { title: name });
}

/** The tabs beside the table of functions. */
export class Details {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const { data } = view;
    /** @type {Record<string, boolean>} */
    const isUseless = {
      waits: metricNamed(data, "blocking") < 0,
      markers: data.threads.every(({ markers }) => markers.length === 0),
      assembly: Boolean(data.comparison),
    };
    for (const tab of byId("tabs").querySelectorAll("button")) {
      tab.hidden = isUseless[String(tab.dataset.tab)] ?? false;
      tab.onclick = () => view.update({ tab: tab.dataset.tab });
    }
  }

  render() {
    const { view } = this;
    const { tab, fullNames } = view.state;
    for (const button of byId("tabs").querySelectorAll("button")) {
      button.ariaSelected = String(button.dataset.tab === tab);
    }
    /** @type {Partial<Record<string, (view: View, func: number) => HTMLElement[]>>} */
    const ofFunction = { source: sourcePanel, calls: callsPanel, assembly: assemblyPanel };
    /** @type {Record<string, (view: View) => HTMLElement[]>} */
    const ofProfile = { waits: waitsPanel, markers: markersPanel, summary: summaryPanel };
    byId("details").dataset.shown = tab;
    const makePanel = ofFunction[tab];
    const func = makePanel ? shownFunction(view) : -1;
    if (!view.hasChanged("details", [func, view.costs, tab, fullNames])) return;
    if (!makePanel) refill(byId("panel"), ofProfile[tab](view));
    else if (func < 0) refill(byId("panel"), []);
    else refill(byId("panel"), [functionHeading(view, func), ...makePanel(view, func)]);
    for (const pane of byId("panel").querySelectorAll(".scrolling"))
      centerLine(pane.querySelector(".hottest"));
  }
}
