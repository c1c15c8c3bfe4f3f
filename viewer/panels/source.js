import { element } from "../parts/dom.js";
import {
  adviceOnCode,
  costsByPlace,
  emptyListing,
  listingGap,
  listingPane,
  listingRow,
  withContext,
} from "./listing.js";
/** @import {SourceFile} from "../data/data.js" */
/** @import {View} from "../state/view.js" */
/** @import {PlaceCost} from "./listing.js" */

/**
 * @param {View} view
 * @param {SourceFile} file
 * @param {boolean} isNative
 */
function notesOn(view, { path, text, refusal, isNewer }, isNative) {
  /** @type {(note: string) => HTMLElement[]} */
  const faint = (note) => [element("p", "faint", note)];
  if (path === "")
    return faint(
      `The profile has no line for this.${isNative ? " That needs debug info (-g)." : ""}`,
    );
  if (refusal) return faint(`Its text is not shown: ${refusal}.`);
  if (text === undefined) return faint(`To see its text, ${adviceOnCode(view)}`);
  const warning = "This file is newer than the program, so its lines may have moved.";
  return isNewer ? [element("p", "warning", warning)] : [];
}

/**
 * @param {View} view
 * @param {number} file
 * @param {Map<number, PlaceCost>} costs by line, the hottest first
 * @param {boolean} isNative
 */
function fileListing(view, file, costs, isNative) {
  const source = view.data.files[file];
  const texts = source.text?.split(/\r?\n/) ?? [];
  const listing = emptyListing(view, source.path, notesOn(view, source, isNative));
  let previous = 0;
  for (const line of withContext(costs.keys(), 1, texts.length)) {
    if (texts.length > 0 && line > previous + 1) {
      listing.append(listingGap(`lines ${previous + 1} to ${line - 1} are left out`));
    }
    const number = line > 0 ? String(line) : "";
    const row = listingRow(view, costs, line, { number, text: texts[line - 1] ?? "" });
    row.dataset.line = `${file}:${line}`;
    listing.append(row);
    previous = line;
  }
  return listing;
}

/**
 * A function's lines with their costs, among its source text if the page has that.
 * @param {View} view
 * @param {number} func
 */
export function sourcePanel(view, func) {
  const { frames } = view.data;
  /** @type {[number, string][]} */
  const places = [];
  for (let frame = -1; (frame = frames.func.indexOf(func, frame + 1)) >= 0;) {
    places.push([
      frame,
      frames.line[frame] ? `${frames.file[frame]}:${frames.line[frame]}` : "0:0",
    ]);
  }
  /** @type {Map<number, Map<number, PlaceCost>>} */
  const files = new Map();
  for (const [place, cost] of costsByPlace(view, func, places)) {
    const [file, line] = place.split(":").map(Number);
    files.set(file, (files.get(file) ?? new Map()).set(line, cost));
  }
  const isNative = places.some(
    ([frame]) => view.data.categories[frames.category[frame]] === "native",
  );
  /** @type {(label: string, shown: [number, Map<number, PlaceCost>][]) => HTMLElement} */
  const paneOf = (label, shown) =>
    listingPane(
      label,
      shown.map(([file, costs]) => fileListing(view, file, costs, isNative)),
    );
  const [onlyOld, onlyNew] = [1, 0].map((absent) =>
    [...files].filter(([, costs]) => [...costs.values()].every(({ total }) => total[absent] === 0)),
  );
  // Where the two sides of a comparison have no file in common, each gets a pane.
  if (onlyOld.length * onlyNew.length === 0 || onlyOld.length + onlyNew.length < files.size) {
    return [paneOf("Source", [...files])];
  }
  return [element("div", "beside", paneOf("Old source", onlyOld), paneOf("New source", onlyNew))];
}
