// Which functions come first, and in a comparison which changes are real.
import { Origin } from "../data/data.js";
import { Costs } from "../model/costs.js";
import { Selection } from "../model/selection.js";
/** @import {CallNode} from "../model/tree.js" */
/** @import {View} from "./view.js" */

/**
 * @typedef {"self" | "total"} Measure
 * @typedef {"grew" | "shrank" | "noise" | "unjudged"} Verdict
 */

/**
 * The figures that Sonde has judged, which are those before any transform.
 * @param {View} view
 */
function judgedCosts(view) {
  const { data, state } = view;
  return view.memo("judged", [state.metric], () =>
    ["t0", "t1"].map((thread) => {
      const { byStack } = new Selection(data, { ...state, thread }).weigh();
      return new Costs(view.recorded.stacks, byStack).by(data.frames.func, view.funcCount);
    }),
  );
}

/**
 * What `sonde diff` says of a function's change. That holds only while no transform has changed the
 * function's figures.
 * @param {View} view
 * @param {Measure} measure
 * @returns {(func: number) => Verdict}
 */
export function verdictsOn(view, measure) {
  const exceeds = view.data.comparison?.exceedsNoise[view.state.metric][measure];
  const [before, after] = view.functionCostsBySide.map((sums) => sums[measure]);
  const [judgedBefore, judgedAfter] = judgedCosts(view).map((sums) => sums[measure]);
  /** @type {(a: number, b: number) => boolean} */
  const isSame = (a, b) => Math.abs(a - b) <= 1e-9 * a;
  return (func) => {
    if (!isSame(before[func], judgedBefore[func]) || !isSame(after[func], judgedAfter[func])) {
      return "unjudged";
    }
    return !exceeds?.[func] ? "noise" : after[func] > before[func] ? "grew" : "shrank";
  };
}

/** @param {Verdict | undefined} verdict */
export function isRealChange(verdict) {
  return verdict === "grew" || verdict === "shrank";
}

/**
 * A part of a function, such as a box, shares the function's verdict if it has moved the same way.
 * @param {Verdict} verdict
 * @param {number[]} weights the part's old and new weight
 * @returns {Verdict}
 */
export function verdictOnPart(verdict, [before, after]) {
  const agrees = verdict === "grew" ? after > before : after < before;
  return agrees || verdict === "unjudged" ? verdict : "noise";
}

/**
 * The weights of a node on each side, and in a comparison the verdict on them.
 * @param {View} view
 * @param {CallNode} node
 * @param {Measure} measure
 */
export function weighNode(view, node, measure) {
  const weights = view.sides.map((side) =>
    measure === "self" ? node.selfIn(side) : node.weightIn(side),
  );
  if (!view.data.comparison || !node.parent) return { weights };
  // All of an inverted node is the own time of the function at the top of its branch.
  const verdict = node.isInverted
    ? verdictsOn(view, "self")(node.path[0])
    : verdictsOn(view, measure)(node.func);
  return { weights, verdict: verdictOnPart(verdict, weights) };
}

/**
 * For each function, a number by which the most important is the highest. In a comparison, real
 * changes come before all others.
 * @param {View} view
 * @param {Measure} measure
 */
function importance(view, measure) {
  if (!view.data.comparison) return view.functionCosts[measure];
  const [before, after] = view.functionCostsBySide.map((sums) => sums[measure]);
  const verdictOf = verdictsOn(view, measure);
  return after.map(
    (weight, func) =>
      Math.abs(weight - before[func]) + (isRealChange(verdictOf(func)) ? view.costs.sum : 0),
  );
}

/**
 * The functions that the table lists, in its order.
 * @param {View} view
 */
export function listedFunctions(view) {
  const { functionCosts, state } = view;
  const { total } = functionCosts;
  const sorted = view.memo("sorted", [functionCosts, state.sort], () => {
    const column = state.sort.replace("-", "");
    const isCost = column === "self" || column === "total";
    const { short, library } = view.data.functions;
    const values = isCost ? importance(view, column) : column === "name" ? short : library;
    const sign = isCost === (column === state.sort) ? -1 : 1;
    const funcs = [...total.keys()].filter((func) => total[func] > 0);
    return funcs.sort((a, b) =>
      values[a] === values[b] ? total[b] - total[a] : values[a] > values[b] ? sign : -sign,
    );
  });
  const { matches } = view.found;
  return view.memo("listed", [sorted, matches], () =>
    matches ? sorted.filter((func) => matches[func]) : sorted,
  );
}

/**
 * For each function, how much the tab Source can show: 0 without lines, 1 for lines of a library
 * whose text was refused, and 2 for other lines.
 * @param {View} view
 */
function sourceRanks(view) {
  return view.memo("source ranks", [], () => {
    const { frames, files, functions } = view.data;
    const ranks = new Uint8Array(view.funcCount);
    frames.func.forEach((func, frame) => {
      if (!frames.line[frame]) return;
      const isMissing = files[frames.file[frame]].refusal && functions.origin[func] !== Origin.own;
      ranks[func] = Math.max(ranks[func], isMissing ? 1 : 2);
    });
    return ranks;
  });
}

/**
 * The function whose details are shown. Until one is chosen, it is the most important of those that
 * the table lists; -1 if there is none. Outside a search or a comparison, those with source come first.
 * @param {View} view
 */
export function shownFunction(view) {
  if (view.state.func >= 0) return view.state.func;
  const listed = listedFunctions(view);
  return view.memo("shown", [listed], () => {
    const values = importance(view, "self");
    const ranks = view.found.matches || view.data.comparison ? undefined : sourceRanks(view);
    /** @type {(a: number, b: number) => boolean} */
    const isBefore = (a, b) =>
      ranks && ranks[a] !== ranks[b] ? ranks[a] > ranks[b] : values[a] > values[b];
    return listed.reduce((best, func) => (best < 0 || isBefore(func, best) ? func : best), -1);
  });
}
