import { Costs, isChosen } from "./costs.js";
import { byId, element, fillRows, makeChoosable, offerFocus } from "./dom.js";
import { functionHeading, functionRow } from "./functions.js";
import { sourcePanel } from "./source.js";
import { durationText, momentText } from "./text.js";
/** @import {Data} from "./data.js" */
/** @import {View} from "./view.js" */

/**
 * @template T
 * @param {string} name
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} makeRow
 */
function listOf(name, items, makeRow) {
  const body = element("tbody", "");
  fillRows(body, items, makeRow);
  offerFocus(body);
  const table = element("table", "", body);
  table.ariaLabel = name;
  return [element("h2", "", name), items.length > 0 ? table : element("p", "faint", "None")];
}

/**
 * @param {View} view
 * @param {number} chosen
 */
function callsPanel(view, chosen) {
  const { func, parent } = view.stacks;
  /** @type {(name: string, keyOf: (stack: number) => number) => HTMLElement[]} */
  const list = (name, keyOf) => {
    const { total } = view.costs.by(view.data.functions.name.length, (stack) =>
      parent[stack] < 0 ? -1 : keyOf(stack),
    );
    const shown = [...total.keys()].filter((key) => total[key] > 0);
    shown.sort((a, b) => total[b] - total[a]);
    return listOf(name, shown, (key) => functionRow(view, key, [total[key]]));
  };
  return [
    functionHeading(view, chosen),
    ...list("Callers", (stack) => (func[stack] === chosen ? func[parent[stack]] : -1)),
    ...list("Callees", (stack) => (func[parent[stack]] === chosen ? func[stack] : -1)),
  ];
}

/** @param {View} view */
function markersPanel(view) {
  const [from, until] = view.state.range ?? [0, Infinity];
  const markers = view.data.threads
    .filter((thread, index) => isChosen(thread, index, view.state.thread))
    .flatMap(({ title, markers }) => markers.map((marker) => ({ title, marker })))
    .filter(({ marker: [start, end] }) => start < until && (end ?? start) >= from)
    .sort((a, b) => a.marker[0] - b.marker[0]);
  return listOf("Markers", markers, ({ title, marker: [start, end, name, text] }) => {
    const row = element(
      "tr",
      "",
      element("td", "number", momentText(start)),
      element("td", "number faint", end === null ? "" : durationText(1000 * (end - start))),
      element("td", "wide", text ? `${name}: ${text}` : name),
      element("td", "library faint", title),
    );
    return makeChoosable(row, () => end && end > start && view.update({ range: [start, end] }));
  });
}

/**
 * Each kind of wait with its amount. A row narrows the whole view to that kind, and back.
 * @param {View} view
 */
function waitsPanel(view) {
  const { data, stacks, state } = view;
  const kinds = waitKinds(data).map((kind) => {
    const label = `wait=${kind}`;
    return { kind, label, amount: new Costs(data, stacks, { ...state, label }).sum };
  });
  const shown = kinds.filter(({ amount }) => amount > 0).sort((a, b) => b.amount - a.amount);
  return listOf("Waits", shown, ({ kind, label, amount }) => {
    const cells = [element("td", "number", view.amount(amount)), element("td", "wide", kind)];
    const row = element("tr", "", ...cells);
    row.ariaSelected = String(state.label === label);
    return makeChoosable(row, () => view.update({ label: state.label === label ? "" : label }));
  });
}

/** @param {Data} data */
function waitKinds(data) {
  const labels = data.labelSets.flat().filter(([key]) => key === "wait");
  return [...new Set(labels.map(([, kind]) => kind))];
}

/**
 * Fills the tabs beside the table of functions.
 * @param {View} view
 */
export function renderDetails(view) {
  const { func, costs, state } = view;
  for (const tab of byId("tabs").querySelectorAll("button")) {
    tab.ariaSelected = String(tab.dataset.tab === state.tab);
    tab.hidden =
      tab.dataset.tab === "waits" && !view.data.metrics.some(({ name }) => name === "blocking");
    tab.onclick = () => view.update({ tab: tab.dataset.tab });
  }
  view.memo("details", [func, costs, state.tab], () => {
    const { summary } = view.data.metrics[state.metric];
    /** @type {Record<string, () => HTMLElement[]>} */
    const panels = {
      source: () => sourcePanel(view, func),
      calls: () => (func < 0 ? [] : callsPanel(view, func)),
      waits: () => waitsPanel(view),
      markers: () => markersPanel(view),
      summary: () =>
        [view.data.title, ...summary].map((line, i) => element(i ? "p" : "h2", "", line)),
    };
    const panel = byId("panel");
    const hadFocus = panel.contains(document.activeElement);
    panel.replaceChildren(...panels[state.tab]());
    if (hadFocus) panel.focus();
    const hottest = panel.querySelector(".hottest")?.getBoundingClientRect();
    const middle = panel.getBoundingClientRect().top + panel.clientHeight * 0.55;
    panel.scrollTo(0, hottest ? panel.scrollTop + hottest.top - middle : 0);
  });
}
