import { Costs } from "./costs.js";
import { Stacks } from "./data.js";
import { formatState, parseState } from "./state.js";
import { amountText, percentText } from "./text.js";
import { CallNode } from "./tree.js";
/** @import {Data} from "./data.js" */
/** @import {State} from "./state.js" */

/** The state, and all that follows from it. Only what a change affects is worked out again. */
export class View {
  /** @type {(() => void)[]} */
  listeners = [];
  /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
  #memos = new Map();

  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.stacks = new Stacks(data);
    this.state = parseState(location.hash, data);
    addEventListener("hashchange", () => {
      this.state = parseState(location.hash, data);
      this.notify();
    });
  }

  notify() {
    for (const listener of this.listeners) listener();
  }

  /**
   * Zooming and filtering are steps that the browser's Back undoes.
   * @param {Partial<State>} change
   * @param {boolean} [isStep]
   */
  update(change, isStep) {
    this.state = { ...this.state, ...change };
    // A filter can take away the stack that was zoomed into.
    if (this.zoomed.depth < this.state.zoom.length) this.state.zoom = this.zoomed.path;
    isStep ??= ["zoom", "range", "thread", "label", "metric"].some((key) => key in change);
    const fragment = formatState(this.state, this.data);
    this.notify();
    if (fragment === (location.hash || "#")) return;
    history[isStep ? "pushState" : "replaceState"](null, "", fragment);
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

  get costs() {
    const { metric, thread, label, range } = this.state;
    const inputs = [metric, thread, label, String(range)];
    return this.memo("costs", inputs, () => new Costs(this.data, this.stacks, this.state));
  }

  get functionCosts() {
    const { func } = this.stacks;
    return this.memo("functions", [this.costs], () =>
      this.costs.by(this.data.functions.name.length, (stack) => func[stack]),
    );
  }

  get zoomed() {
    const { invert, zoom } = this.state;
    const root = this.memo("root", [this.costs, invert], () => new CallNode(this.costs, invert));
    return this.memo("zoomed", [root, zoom], () => root.follow(zoom));
  }

  /** The function whose details are shown; -1 if there are no samples. */
  get func() {
    if (this.state.func >= 0) return this.state.func;
    const { self } = this.functionCosts;
    return self.reduce((best, cost, func) => (cost > (self[best] ?? 0) ? func : best), -1);
  }

  /** For each function, whether the search finds it. Text that is no regex is taken literally. */
  get matches() {
    const { search } = this.state;
    return this.memo("matches", [search], () => {
      if (search === "") return undefined;
      const { name, brief } = this.data.functions;
      let pattern = /(?!)/;
      try {
        pattern = new RegExp(search, search === search.toLowerCase() ? "i" : "");
      } catch {
        // It is only text, then.
      }
      const finds = (/** @type {string} */ text) => pattern.test(text) || text.includes(search);
      return name.map((text, func) => finds(text) || finds(brief[func]));
    });
  }

  /** The weight of the samples that pass through a function that the search finds. */
  get matchedWeight() {
    const { matches, costs } = this;
    const { func } = this.stacks;
    return this.memo(
      "matched",
      [matches, costs],
      () => matches && costs.by(1, (stack) => (matches[func[stack]] ? 0 : -1)).total[0],
    );
  }

  get theme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    return this.state.theme || system;
  }

  /** @param {number} weight */
  amount(weight) {
    return amountText(weight, this.data.metrics[this.state.metric].unit);
  }

  /** @param {number} weight */
  share(weight) {
    return percentText(weight, this.costs.sum);
  }

  /** @param {number} func */
  nameOf(func) {
    return func < 0 ? "all" : this.data.functions.name[func];
  }

  /**
   * @param {number} func
   * @param {number} available in characters
   */
  nameWithin(func, available) {
    const name = this.nameOf(func);
    return func < 0 || name.length <= available ? name : this.data.functions.brief[func];
  }
}
