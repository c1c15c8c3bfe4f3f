import { byId, element, runKey } from "../parts/dom.js";
import { figureCells, figureHeads, nameCells } from "../parts/figures.js";
import { RowList } from "../parts/list.js";
import { weighNode } from "../state/ranking.js";
import { rowsOfTrunk } from "./boxes.js";
/** @import {CallNode} from "../model/tree.js" */
/** @import {View} from "../state/view.js" */

/**
 * Which rows are unfolded. It goes by functions, since each filter makes the nodes anew.
 * @typedef {{isOpen: boolean, below: Map<number, Folding>}} Folding
 */

const INDENT = 12;
/** Deeper rows move to the left, as far as all that are in sight can. */
const MOST_INDENTS = 16;
/** Opening a row goes on into a child that has this part of its weight, up to so many rows. */
const HOT_SHARE = 0.5;
const LONGEST_HOT_PATH = 200;

/**
 * @param {Folding} folding
 * @param {number} func
 */
function foldingBelow(folding, func) {
  const below = folding.below.get(func) ?? { isOpen: false, below: new Map() };
  folding.below.set(func, below);
  return below;
}

/** The same tree as the flame graph's, in rows that fold: top down, or inverted, bottom up. */
export class CallTree {
  /** @type {CallNode[]} */
  #rows = [];
  /** @type {Set<CallNode>} The unfolded ones among them. */
  #open = new Set();
  #leftmostDepth = 0;

  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.list = new RowList(byId("tree"), "Call tree", {
      move: (index) => view.moveCursor(this.#rows[index]),
      prepare: (first, last) => {
        const depths = this.#rows.slice(first, last).map(({ depth }) => depth);
        const wanted = Math.max(Math.max(...depths) - MOST_INDENTS, this.#rows[0]?.depth);
        this.#leftmostDepth = Math.min(...depths, wanted);
      },
    });
    const names = [element("span", "wide", "Function"), element("span", "library", "Library")];
    this.list.setHead([
      ...figureHeads(view, "Total"),
      ...figureHeads(view, "Self", true),
      ...names,
    ]);
    view.history.scrollers.set("tree", this.list);
    this.list.root.addEventListener("keydown", (event) => this.#press(event));
    this.list.root.addEventListener("click", (event) => {
      const isOnArrow = /** @type {Element} */ (event.target).matches(".arrow");
      const isOnRow = event
        .composedPath()
        .some((it) => it instanceof Element && it.matches(".rows"));
      if (isOnArrow || (isOnRow && event.detail === 2)) this.#toggle(view.cursor);
    });
  }

  /** @param {CallNode} node */
  #foldingOf(node) {
    const { invert, trail } = this.view.state;
    /** @type {Folding} */
    const root = this.view.memo("folding", [invert, trail], () => ({
      isOpen: false,
      below: new Map(),
    }));
    return node.path.reduce(foldingBelow, root);
  }

  /**
   * Opens a row, and the rows below it as long as one child has most of the weight.
   * @param {CallNode} node
   */
  #openHotPath(node) {
    let folding = this.#foldingOf(node);
    for (let at = node; at.depth < node.depth + LONGEST_HOT_PATH; at = at.children[0]) {
      folding.isOpen = true;
      if (!(at.children[0]?.weight >= HOT_SHARE * at.weight)) break;
      folding = foldingBelow(folding, at.children[0].func);
    }
  }

  /** @param {CallNode} node */
  #toggle(node) {
    if (this.#open.has(node)) this.#foldingOf(node).isOpen = false;
    else this.#openHotPath(node);
    this.render();
  }

  /** During a search, only the rows that a match passes through are listed. */
  #listRows() {
    const { zoomed, matched } = this.view;
    this.#rows = [];
    this.#open.clear();
    const pending = [{ node: zoomed, folding: this.#foldingOf(zoomed) }];
    for (let next; (next = pending.pop());) {
      const { node, folding } = next;
      if (matched && node.weightIn(matched.costs) === 0) continue;
      if (node.parent) this.#rows.push(node);
      if (node.parent && !folding?.isOpen) continue;
      this.#open.add(node);
      for (const child of [...node.children].reverse()) {
        pending.push({
          node: child,
          folding: /** @type {Folding} */ (folding.below.get(child.func)),
        });
      }
    }
  }

  /** @param {CallNode} node */
  #rowOf(node) {
    const { view } = this;
    const [total, own] = [weighNode(view, node, "total"), weighNode(view, node, "self")];
    const [name, library] = nameCells(view, node.func);
    const state = node.children.length === 0 ? "leaf" : this.#open.has(node) ? "open" : "";
    name.prepend(element("i", `arrow ${state}`));
    name.style.paddingLeft = `${(node.depth - this.#leftmostDepth) * INDENT}px`;
    if (state !== "leaf") name.ariaExpanded = String(state === "open");
    const figures = [
      ...figureCells(view, total.weights, total),
      ...figureCells(view, own.weights, { ...own, isMinor: true }),
    ];
    const className = view.found.matches?.[node.func] ? "match" : "";
    return { cells: [...figures, name, library], func: node.func, className };
  }

  render() {
    const { view, list } = this;
    if (view.state.graph !== "tree") return;
    const { cursor, zoomed } = view;
    const isNew = view.hasChanged("tree start", [this.#foldingOf(zoomed)]);
    if (isNew) this.#openHotPath(zoomed);
    const hasMoved = view.hasChanged("tree cursor", [view.history.cursor]);
    let folding = this.#foldingOf(view.root);
    for (const func of hasMoved ? cursor.path.slice(0, -1) : []) {
      folding = foldingBelow(folding, func);
      folding.isOpen = true;
    }
    this.#listRows();
    list.setRows(this.#rows.length, (index) => this.#rowOf(this.#rows[index]));
    list.current = this.#rows.indexOf(cursor);
    if (isNew) list.scrollToRow(zoomed.parent ? 0 : rowsOfTrunk(zoomed));
    if (hasMoved) list.reveal();
    list.paint();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { view } = this;
    const node = this.#rows[this.list.current];
    if (!node) return;
    const isOpen = this.#open.has(node) && node.children.length > 0;
    const next = this.#rows[this.list.current + 1];
    const canGoUp = node.parent && this.#rows.includes(node.parent);
    runKey(event, {
      ArrowRight: () =>
        isOpen ? next?.parent === node && view.moveCursor(next) : this.#toggle(node),
      ArrowLeft: () =>
        isOpen ? this.#toggle(node) : canGoUp && view.moveCursor(node.parent ?? node),
      " ": () => this.#toggle(node),
    });
  }
}
