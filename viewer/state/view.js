import { Costs } from "../model/costs.js";
import { Search } from "../model/search.js";
import { Selection } from "../model/selection.js";
import { Stacks } from "../model/stacks.js";
import { applyStep } from "../model/transforms.js";
import { CallNode } from "../model/tree.js";
import { PageHistory } from "./history.js";
import { formatState, formatTrail, parseState } from "./state.js";
import { isOfWaitingThread } from "./waiters.js";
/** @import {Data} from "../data/data.js" */
/** @import {Shape} from "../model/transforms.js" */
/** @import {State} from "./state.js" */

/** A change of nothing but these is no step for the browser's Back. */
const SLIGHT_CHANGES = ["func", "sort", "tab", "folds", "fullNames", "theme"];

/** The state, and all that follows from it. Only what a change affects is worked out again. */
export class View {
  /** @type {(() => void)[]} */
  listeners = [];
  /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
  #memos = new Map();
  #search;

  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.funcCount = data.functions.name.length;
    /** @type {Shape} Before any transform. */
    this.recorded = { stacks: Stacks.of(data) };
    this.state = parseState(location.hash, data);
    this.#search = new Search(data.functions, () => this.notify());
    this.history = new PageHistory(() => {
      this.state = parseState(location.hash, data);
      this.notify();
    });
  }

  notify() {
    for (const listener of this.listeners) listener();
  }

  /**
   * @param {Partial<State>} change
   * @param {object} [options]
   * @param {boolean} [options.isStep] whether Back undoes it
   * @param {number[]} [options.cursor]
   */
  update(change, { isStep, cursor = change.zoom } = {}) {
    const state = (this.state = { ...this.state, ...change });
    if (this.data.metrics[state.metric].name !== "blocking") {
      state.waiter = -1;
      if (isOfWaitingThread(state.label)) state.label = "";
    }
    // A filter can take away the stack that was zoomed into, and the chosen function.
    if (this.zoomed.depth < state.zoom.length) state.zoom = this.zoomed.path;
    if (this.functionCosts.total[state.func] === 0) state.func = -1;
    const fragment = formatState(state, this.data);
    isStep ??= Object.keys(change).some((key) => !SLIGHT_CHANGES.includes(key));
    if (isStep) this.history.push(fragment, cursor);
    if (cursor) this.history.cursor = cursor;
    this.notify();
    this.history.replace(fragment);
  }

  /**
   * What `compute` last gave under this name, unless one of the inputs has changed.
   * @template T
   * @param {string} name
   * @param {unknown[]} inputs
   * @param {() => T} compute
   * @returns {T}
   */
  memo(name, inputs, compute) {
    let memo = this.#memos.get(name);
    if (!memo?.inputs.every((input, i) => input === inputs[i])) {
      this.#memos.set(name, (memo = { inputs, value: compute() }));
    }
    return /** @type {T} */ (memo.value);
  }

  /**
   * Whether any of the inputs differs from those of the last call under this name.
   * @param {string} name
   * @param {unknown[]} inputs
   */
  hasChanged(name, inputs) {
    let isNew = false;
    this.memo(name, inputs, () => (isNew = true));
    return isNew;
  }

  get shape() {
    return this.state.trail.reduce(
      (shape, step, i) =>
        this.memo(`step ${i}`, [shape, formatTrail([step])], () =>
          applyStep(this.data, shape, step),
        ),
      this.recorded,
    );
  }

  get stacks() {
    return this.shape.stacks;
  }

  get selection() {
    const { metric, thread, label, hideIdle, waiter, range } = this.state;
    const inputs = [metric, thread, label, hideIdle, waiter, String(range), this.shape.kept];
    return this.memo("selection", inputs, () => this.selectionWith({}));
  }

  /** @param {Partial<State>} change */
  selectionWith(change) {
    return new Selection(this.data, { ...this.state, ...change }, this.shape.kept);
  }

  get weights() {
    return this.memo("weights", [this.selection], () => this.selection.weigh());
  }

  /** In a comparison, these are the sum of both sides. */
  get costs() {
    const { stacks, weights } = this;
    return this.memo("costs", [stacks, weights], () => new Costs(stacks, weights.byStack));
  }

  /** The costs to give figures of: the old and the new in a comparison, and otherwise just one. */
  get sides() {
    return this.memo("sides", [this.costs], () =>
      this.data.comparison
        ? ["t0", "t1"].map(
            (thread) => new Costs(this.stacks, this.selectionWith({ thread }).weigh().byStack),
          )
        : [this.costs],
    );
  }

  get functionCosts() {
    const { costs } = this;
    return this.memo("functions", [costs], () => costs.by(this.data.frames.func, this.funcCount));
  }

  get functionCostsBySide() {
    return this.memo("functions by side", [this.sides], () =>
      this.data.comparison
        ? this.sides.map((costs) => costs.by(this.data.frames.func, this.funcCount))
        : [this.functionCosts],
    );
  }

  get root() {
    const { invert } = this.state;
    return this.memo("root", [this.costs, invert], () => new CallNode(this.costs, invert));
  }

  get zoomed() {
    const { zoom } = this.state;
    return this.memo("zoomed", [this.root, zoom], () => this.root.follow(zoom));
  }

  /** The box or row that the keys move. */
  get cursor() {
    const { cursor } = this.history;
    return this.memo("cursor", [this.root, cursor], () => this.root.follow(cursor));
  }

  /** @param {CallNode} node */
  moveCursor(node) {
    this.update({ func: node.func }, { cursor: node.path });
  }

  get found() {
    return this.#search.find(this.state.search, this.state.regex);
  }

  /** The chains, and the costs, of the samples that pass through a function that is found. */
  get matched() {
    const { stacks, weights } = this;
    const { matches } = this.found;
    if (!matches) return undefined;
    const chains = this.memo("matched chains", [stacks, matches], () =>
      stacks.through((func) => matches[func]),
    );
    return this.memo("matched", [chains, weights], () => ({
      chains,
      costs: new Costs(stacks, weights.byStack, chains),
    }));
  }

  get theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    return this.state.theme || system;
  }

  /** @param {number} func */
  nameOf(func) {
    return func < 0 ? "all" : this.data.functions[this.state.fullNames ? "name" : "short"][func];
  }
}
