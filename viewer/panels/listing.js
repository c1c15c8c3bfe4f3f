// What source and assembly share: costs by place, and lines that show them.
import { element } from "../parts/dom.js";
import { amountOf, figuresText } from "../parts/figures.js";
import { percentText } from "../parts/text.js";
/** @import {Sums} from "../model/costs.js" */
/** @import {View} from "../state/view.js" */

/**
 * What a line or an instruction costs on each side.
 * @typedef {Record<"self" | "total", number[]>} PlaceCost
 */

/** @param {PlaceCost} cost */
function heatOf({ total }) {
  return total.length === 1 ? total[0] : Math.abs(total[1] - total[0]);
}

/**
 * Sums the samples that pass through a function by the places of their frames.
 * @template Place
 * @param {View} view
 * @param {number} func
 * @param {Iterable<[frame: number, place: Place]>} places
 * @returns {Map<Place, PlaceCost>} those that cost anything, the hottest first
 */
export function costsByPlace(view, func, places) {
  /** @type {Map<Place, number>} Key 0 is for all other frames. */
  const keys = new Map();
  const keyOfFrame = new Int32Array(view.data.frames.func.length);
  for (const [frame, place] of places) {
    keyOfFrame[frame] = keys.get(place) ?? keys.size + 1;
    keys.set(place, keyOfFrame[frame]);
  }
  const sides = view.sides.map((costs) =>
    costs.by(keyOfFrame, keys.size + 1, view.stacks.chainsOf(func)),
  );
  /** @type {(key: number, measure: keyof Sums) => number[]} */
  const weightsOf = (key, measure) => sides.map((sums) => sums[measure][key]);
  /** @type {[Place, PlaceCost][]} */
  const costs = [...keys].map(([place, key]) => [
    place,
    { self: weightsOf(key, "self"), total: weightsOf(key, "total") },
  ]);
  const costly = costs.filter(([, { total }]) => total.some(Boolean));
  return new Map(costly.sort((a, b) => heatOf(b[1]) - heatOf(a[1])));
}

/**
 * The numbers that have a cost, and those from `first` to `last` that are near one, in order.
 * @param {Iterable<number>} costly
 * @param {number} first
 * @param {number} last
 */
export function withContext(costly, first, last) {
  const CONTEXT = 60;
  const numbers = new Set(costly);
  for (const number of [...numbers]) {
    const until = Math.min(number + CONTEXT, last);
    for (let near = Math.max(number - CONTEXT, first); near <= until; near++) numbers.add(near);
  }
  return [...numbers].sort((a, b) => a - b);
}

/**
 * @param {string[]} figures
 * @param {string} number
 */
function marginOf(figures, number) {
  const cells = figures.map((figure) => element("span", "figure", figure));
  return element("span", "margin", ...cells, element("span", "place", number));
}

/**
 * A row of a listing. Its figures and its number stay in sight while its text scrolls.
 * @param {View} view
 * @param {Map<number, PlaceCost>} costs the hottest first
 * @param {number} place
 * @param {{number: string, text: string, isHottest?: boolean}} line by default, the hottest is the first of `costs`
 */
export function listingRow(view, costs, place, { number, text, isHottest }) {
  const cost = costs.get(place);
  const figures = view.data.comparison
    ? (cost?.total ?? [0, 0]).map((weight) => (weight ? amountOf(view, weight) : ""))
    : [cost?.self[0], cost?.total[0]].map((it) => (it ? percentText(it, view.costs.sum) : ""));
  const row = element("div", "line", marginOf(figures, number), element("span", "text", text));
  if (!cost) return row;
  const [hottest] = costs.values();
  row.title = `Self ${figuresText(view, cost.self)}\nTotal ${figuresText(view, cost.total)}`;
  row.style.setProperty("--heat-share", `${6 + (30 * heatOf(cost)) / (heatOf(hottest) || 1)}%`);
  row.classList.toggle("hottest", isHottest ?? cost === hottest);
  row.classList.toggle("cooled", cost.total[1] < cost.total[0]);
  return row;
}

/**
 * How to get a page that has source text and assembly.
 * @param {View} view
 */
export function adviceOnCode({ data }) {
  const command = data.comparison ? "sonde diff --serve" : "sonde load";
  return `write this page with --embed-source, or use ${command}.`;
}

/** @param {string} text says what is left out, or what follows */
export function listingGap(text) {
  return element("div", "line gap", element("span", "", text));
}

/**
 * An empty listing, whose head names its columns and stays in sight.
 * @param {View} view
 * @param {string} title
 * @param {HTMLElement[]} notes
 */
export function emptyListing(view, title, notes = []) {
  const names = view.data.comparison ? ["Old total", "New total"] : ["Self", "Total"];
  const heading = Object.assign(element("span", "title", element("bdi", "", title)), { title });
  const columns = element("div", "line", marginOf(names, ""), heading);
  return element("div", "listing", element("div", "listing-head", columns, ...notes));
}

/**
 * @param {string} label
 * @param {HTMLElement[]} listings
 */
export function listingPane(label, listings) {
  const pane = element("div", `scrolling ${label.toLowerCase()}`, ...listings);
  return Object.assign(pane, { tabIndex: 0, role: "region", ariaLabel: label });
}

/** @param {Element | null} line */
export function centerLine(line) {
  const pane = line?.closest(".scrolling");
  if (!line || !pane) return;
  const head = pane.querySelector(".listing-head")?.clientHeight ?? 0;
  const middle = pane.getBoundingClientRect().top + (pane.clientHeight + head) / 2;
  pane.scrollTop += line.getBoundingClientRect().top + line.clientHeight / 2 - middle;
}
