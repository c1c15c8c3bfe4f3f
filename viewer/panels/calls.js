import { element } from "../parts/dom.js";
import { figureCells, figureHeads, nameCells } from "../parts/figures.js";
import { fixedList } from "../parts/list.js";
/** @import {View} from "../state/view.js" */

/**
 * Who called a function, and what it called. Each list adds up to the function's total.
 * @param {View} view
 * @param {number} func
 */
export function callsPanel(view, func) {
  const { funcCount } = view;
  const sides = view.sides.map((costs) => costs.calls(func, funcCount, view.stacks.chainsOf(func)));
  /** @type {(which: "callers" | "callees", label: string, heading: string, none: string) => HTMLElement} */
  const list = (which, label, heading, none) => {
    /** @type {(key: number, measure: "self" | "total") => number[]} */
    const weightsOf = (key, measure) => sides.map((side) => side[which][measure][key]);
    const sums = sides[0][which].total.map(
      (weight, key) => weight + (sides[1]?.[which].total[key] ?? 0),
    );
    const keys = [...sums.keys()].filter((key) => sums[key] > 0).sort((a, b) => sums[b] - sums[a]);
    const heads = [
      ...figureHeads(view, "Total"),
      ...figureHeads(view, "Self", true),
      element("span", "wide", heading),
    ];
    const rowOf = (/** @type {number} */ key) => ({
      cells: [
        ...figureCells(view, weightsOf(key, "total")),
        ...figureCells(view, weightsOf(key, "self"), { isMinor: true }),
        ...(key < funcCount ? nameCells(view, key) : [element("span", "wide faint", none)]),
      ],
      func: key < funcCount ? key : -1,
    });
    const open = (/** @type {number} */ key) =>
      key < funcCount && view.update({ func: key }, { isStep: true });
    return fixedList(label, heads, keys, rowOf, open);
  };
  return [
    list("callers", "Callers", "Called by", "(it is the root)"),
    list("callees", "Callees", "Calls", "(itself)"),
  ];
}
