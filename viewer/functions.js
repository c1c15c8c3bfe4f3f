import { byId, element, fillRows, makeChoosable, offerFocus } from "./dom.js";
/** @import {View} from "./view.js" */

/**
 * A weight as a share with a bar behind it, and as an amount.
 * @param {View} view
 * @param {number} weight
 */
export function costCells(view, weight) {
  const share = element("td", "number share", view.share(weight));
  share.style.setProperty("--share", view.share(weight));
  return [share, element("td", "number faint", view.amount(weight))];
}

/**
 * A row that chooses its function.
 * @param {View} view
 * @param {number} func
 * @param {number[]} weights
 */
export function functionRow(view, func, weights) {
  const name = element("td", "wide", view.nameWithin(func, 40));
  name.title = view.nameOf(func);
  const library = element("td", "library faint", view.data.functions.library[func]);
  const row = element("tr", "", ...weights.flatMap((w) => costCells(view, w)), name, library);
  row.dataset.func = String(func);
  return makeChoosable(row, () => view.update({ func }, true));
}

/**
 * The head of a panel about one function.
 * @param {View} view
 * @param {number} func
 */
export function functionHeading(view, func) {
  const name = element("h2", "", view.nameWithin(func, 80));
  name.title = view.nameOf(func);
  return element("div", "heading", name);
}

/** The table of all functions, or of those that the search finds. */
export class FunctionTable {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    /** @type {HTMLTableElement} */
    this.table = byId("functions");
    for (const heading of this.table.querySelectorAll("th")) {
      const column = heading.dataset.sort;
      heading.onclick = () =>
        view.update({ sort: view.state.sort === column ? `-${column}` : column });
    }
  }

  render() {
    const { functionCosts, matches, state, func } = this.view;
    this.view.memo("table", [functionCosts, matches, state.sort], () => this.#fill());
    for (const row of this.table.tBodies[0].rows) {
      const mark = row.dataset.func === String(func) ? "true" : null;
      if (row.ariaCurrent !== mark) row.ariaCurrent = mark;
    }
  }

  #fill() {
    const { view, table } = this;
    const { matches, state } = view;
    const { self, total } = view.functionCosts;
    const column = state.sort.replace("-", "");
    const isText = column === "name" || column === "library";
    const values = isText
      ? view.data.functions[column === "name" ? "brief" : column]
      : column === "self"
        ? self
        : total;
    const sign = isText === (column === state.sort) ? 1 : -1;
    const shown = [...total.keys()].filter((func) => total[func] > 0 && (matches?.[func] ?? true));
    shown.sort((a, b) => {
      const order = Number(values[a] > values[b]) - Number(values[a] < values[b]);
      return sign * order || total[b] - total[a];
    });
    for (const heading of table.querySelectorAll("th")) {
      const direction = sign > 0 ? "ascending" : "descending";
      heading.ariaSort = heading.dataset.sort === column ? direction : null;
    }
    const body = element("tbody", "");
    fillRows(body, shown, (func) => functionRow(view, func, [self[func], total[func]]));
    offerFocus(body);
    byId("no-functions").hidden = shown.length > 0;
    table.tBodies[0].replaceWith(body);
    table.parentElement?.scrollTo(0, 0);
  }
}
