// Weights as texts and cells. `weights` has one for each of `view.sides`.
import { isRealChange } from "../state/ranking.js";
import { element } from "./dom.js";
import { nameParts } from "./names.js";
import { amountText, percentText } from "./text.js";
/** @import {Verdict} from "../state/ranking.js" */
/** @import {View} from "../state/view.js" */

const VERDICT_TEXTS = {
  grew: "beyond the noise",
  shrank: "beyond the noise",
  noise: "within the noise",
  unjudged: "not judged, since a transform has changed it",
};

/**
 * @param {View} view
 * @param {number} weight
 */
export function amountOf(view, weight) {
  return amountText(weight, view.data.metrics[view.state.metric].unit);
}

/**
 * @param {View} view
 * @param {number[]} weights
 */
function changeText(view, [before, after]) {
  return `${after < before ? "\u2212" : "+"}${amountOf(view, Math.abs(after - before))}`;
}

/** @param {number[]} weights */
function ratioText([before, after]) {
  if (before === 0) return after === 0 ? "+0.0%" : "new";
  if (after >= 11 * before) return `${Math.round(after / before)}x`;
  return `${after < before ? "\u2212" : "+"}${percentText(Math.abs(after - before), before)}`;
}

/**
 * "40.0 ms, 12.5%", or "40.0 ms to 60.0 ms, +50.0%".
 * @param {View} view
 * @param {number[]} weights
 * @param {Verdict} [verdict]
 */
export function figuresText(view, weights, verdict) {
  const amounts = weights.map((weight) => amountOf(view, weight)).join(" to ");
  if (weights.length === 1) return `${amounts}, ${percentText(weights[0], view.costs.sum)}`;
  return `${amounts}, ${ratioText(weights)}${verdict ? `, ${VERDICT_TEXTS[verdict]}` : ""}`;
}

/**
 * A share with a bar under it.
 * @param {number} part
 * @param {number} whole
 */
export function shareCell(part, whole) {
  const cell = element("span", "number share", part > 0 ? percentText(part, whole) : "");
  cell.style.setProperty("--share", percentText(part, whole));
  return cell;
}

/**
 * A weight as a share and as an amount, or both sides and their change. No weight is left blank.
 * @param {View} view
 * @param {number[]} weights
 * @param {object} [options]
 * @param {Verdict} [options.verdict]
 * @param {boolean} [options.isMinor] whether a narrow list shows only the share or the change
 */
export function figureCells(view, weights, { verdict, isMinor } = {}) {
  const isBlank = !weights.some(Boolean);
  /** @type {(className: string, text: string) => HTMLElement} */
  const cell = (className, text) => element("span", `number ${className}`, isBlank ? "" : text);
  const amounts = weights.map((it) =>
    cell(isMinor ? "amount minor" : "amount", amountOf(view, it)),
  );
  if (weights.length === 1) return [shareCell(weights[0], view.costs.sum), ...amounts];
  const mark = isRealChange(verdict) ? " *" : verdict === "unjudged" ? " ?" : "";
  const change = cell(`change ${verdict ?? ""}`, changeText(view, weights) + mark);
  change.title = figuresText(view, weights, verdict);
  return [...amounts, change];
}

/**
 * The heads of the columns that `figureCells` fills.
 * @param {View} view
 * @param {string | HTMLElement} name
 * @param {boolean} [isMinor]
 */
export function figureHeads(view, name, isMinor) {
  const amount = `number amount ${isMinor ? "minor" : ""}`;
  if (!view.data.comparison) {
    return [element("span", "number share", name), element("span", amount)];
  }
  const sides = ["Old", "New"].map((side) => element("span", amount, side));
  return [...sides, element("span", "number change", name)];
}

/**
 * A function's name, which shows the full one under the pointer, and its library.
 * @param {View} view
 * @param {number} func
 */
export function nameCells(view, func) {
  const { name, library } = view.data.functions;
  const [stem, shared, ending] = nameParts(view, func);
  const [, rest, member = ""] = /^(.*?)(::[\w~]+|::operator\W+)?$/s.exec(ending) ?? [];
  const parts = Object.entries({ stem, shared, rest, member }).filter(([, text]) => text !== "");
  const cell = ending
    ? element("span", "wide instance", ...parts.map(([part, text]) => element("span", part, text)))
    : element("span", "wide", stem + shared);
  cell.title = name[func];
  return [cell, element("span", "library", library[func])];
}
