import { element } from "./dom.js";
import { functionHeading } from "./functions.js";
/** @import {View} from "./view.js" */

/** Lines that are shown before the first that has a cost, and after each. */
const CONTEXT_LINES = 150;

/**
 * The costs of one function's lines, by file.
 * @param {View} view
 * @param {number} func
 */
function lineCosts(view, func) {
  const { frames } = view.data;
  /** @type {Map<string, number>} */
  const keys = new Map();
  const keyOfFrame = new Int32Array(frames.func.length).fill(-1);
  for (let frame = -1; (frame = frames.func.indexOf(func, frame + 1)) >= 0;) {
    const place = frames.line[frame] ? `${frames.file[frame]} ${frames.line[frame]}` : "0 0";
    keyOfFrame[frame] = keys.get(place) ?? keys.size;
    keys.set(place, keyOfFrame[frame]);
  }
  if (keys.size === 0) return [];
  const { frame } = view.stacks;
  const { self, total } = view.costs.by(keys.size, (stack) => keyOfFrame[frame[stack]], func);
  /** @type {Map<number, Map<number, {self: number, total: number}>>} */
  const files = new Map();
  for (const [place, key] of [...keys].sort(([, a], [, b]) => total[b] - total[a])) {
    const [file, line] = place.split(" ").map(Number);
    if (total[key] === 0) continue;
    files.set(
      file,
      (files.get(file) ?? new Map()).set(line, { self: self[key], total: total[key] }),
    );
  }
  return files;
}

/**
 * @param {View} view
 * @param {Map<number, {self: number, total: number}>} costs by line, the hottest first
 * @param {string[] | undefined} texts
 */
function sourceTable(view, costs, texts) {
  const numbers = new Set(costs.keys());
  for (const line of texts ? costs.keys() : []) {
    const last = Math.min(line + CONTEXT_LINES, texts?.length ?? 0);
    for (let near = Math.max(line - CONTEXT_LINES, 1); near <= last; near++) numbers.add(near);
  }
  const [hottest] = costs.values();
  const body = element("tbody", "");
  for (const line of [...numbers].sort((a, b) => a - b)) {
    const cost = costs.get(line);
    const cells = [cost?.self, cost?.total].map((weight) =>
      element("td", "number", weight ? view.share(weight) : ""),
    );
    const number = element("td", "number faint", line ? String(line) : "");
    const row = element("tr", "", ...cells, number, element("td", "", texts?.[line - 1] ?? ""));
    if (cost) {
      row.title = `Self ${view.amount(cost.self)}, total ${view.amount(cost.total)}`;
      row.style.setProperty("--heat-share", `${6 + (30 * cost.total) / hottest.total}%`);
      row.classList.toggle("hottest", cost === hottest);
    }
    body.append(row);
  }
  return element("table", "source", body);
}

/**
 * A function's lines with their costs, among its source text if the page has that.
 * @param {View} view
 * @param {number} func
 */
export function sourcePanel(view, func) {
  const { files, sources, link } = view.data;
  const advice =
    link || Object.keys(sources).length > 0
      ? "Its text is not under the working folder or a --source-dir."
      : "To see its text, write this page with --embed-source, or use sonde load.";
  return [...lineCosts(view, func)].flatMap(([file, costs]) => {
    const texts = sources[file]?.split(/\r?\n/);
    const note =
      file === 0
        ? "The profile has no line for this. Sonde records lines where there is debug info (-g)."
        : `${files[file]}: self and total by line. ${texts ? "" : advice}`;
    const heading = functionHeading(view, func);
    heading.append(element("p", "faint", note));
    return [heading, sourceTable(view, costs, texts)];
  });
}
