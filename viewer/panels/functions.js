import { button, byId, element } from "../parts/dom.js";
import { figureCells, figureHeads, nameCells } from "../parts/figures.js";
import { RowList } from "../parts/list.js";
import { goToMatch } from "../state/actions.js";
import { listedFunctions, shownFunction, verdictsOn } from "../state/ranking.js";
/** @import {View} from "../state/view.js" */

/** The table of all functions, or of those that the search finds. */
export class FunctionTable {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.list = new RowList(byId("functions"), "Functions", {
      move: (index) => view.update({ func: listedFunctions(view)[index] }),
    });
    this.list.root.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target === this.list.root) goToMatch(view, 0);
    });
    view.history.scrollers.set("functions", this.list);
  }

  /** A narrow table has the amounts of only one of Self and Total. */
  get #minorMeasure() {
    return this.view.state.sort.endsWith("total") ? "self" : "total";
  }

  #fillHead() {
    const { view } = this;
    const { sort } = view.state;
    /** @type {(column: string, name: string) => HTMLElement} */
    const sorter = (column, name) => {
      const sorted = () => view.update({ sort: sort === column ? `-${column}` : column });
      const made = button("", name, `Sort by ${name.toLowerCase()}`, sorted);
      const isDescending = (column === "self" || column === "total") === (sort === column);
      if (sort.endsWith(column)) made.className = isDescending ? "descending" : "ascending";
      return made;
    };
    const hadFocus = this.list.root.contains(document.activeElement);
    this.list.setHead([
      ...figureHeads(view, sorter("self", "Self"), this.#minorMeasure === "self"),
      ...figureHeads(view, sorter("total", "Total"), this.#minorMeasure === "total"),
      element("span", "wide", sorter("name", "Function")),
      element("span", "library", sorter("library", "Library")),
    ]);
    if (hadFocus) this.list.root.querySelector(/** @type {"button"} */ ("button[class]"))?.focus();
  }

  /** @param {number} func */
  #rowOf(func) {
    const { view } = this;
    const figures = /** @type {const} */ (["self", "total"]).flatMap((measure) => {
      const weights = view.functionCostsBySide.map((sums) => sums[measure][func]);
      const verdict = view.data.comparison && verdictsOn(view, measure)(func);
      return figureCells(view, weights, { verdict, isMinor: measure === this.#minorMeasure });
    });
    return { cells: [...figures, ...nameCells(view, func)], func };
  }

  render() {
    const { view, list } = this;
    const { state } = view;
    const listed = listedFunctions(view);
    const func = shownFunction(view);
    if (view.hasChanged("table head", [state.sort])) this.#fillHead();
    if (!view.hasChanged("table", [listed, state.func, state.fullNames])) return;
    list.setRows(listed.length, (index) => this.#rowOf(listed[index]), "No function matches.");
    list.current = listed.indexOf(func);
    if (view.hasChanged("table order", [state.sort]) || state.func < 0) list.scrollToRow(0);
    if (view.hasChanged("table row", [listed.length, state.func]) && state.func >= 0) list.reveal();
    list.paint();
  }
}
