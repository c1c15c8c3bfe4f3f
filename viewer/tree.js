/** @import {Costs} from "./costs.js" */

/**
 * A box of the flame graph: all stacks that pass through the same functions. Its children are
 * worked out when first asked for, so only what is wide enough to draw costs any time.
 */
export class CallNode {
  /** @type {CallNode[] | undefined} */
  #children;
  #heaviest = 0;
  depth = 0;

  /**
   * @param {Costs} costs
   * @param {boolean} isInverted
   * @param {CallNode} [parent]
   * @param {number} [func] -1 for the root
   */
  constructor(costs, isInverted, parent, func = -1) {
    this.costs = costs;
    this.isInverted = isInverted;
    this.parent = parent;
    this.func = func;
    if (parent) this.depth = parent.depth + 1;
    this.weight = parent ? 0 : costs.sum;
    /** The stack that gives it its colour and its line. */
    this.typical = -1;
    /** @type {number[]} Pairs of a stack and its part of the weight. */
    this.members = [];
  }

  /** The heaviest first. */
  get children() {
    if (this.#children) return this.#children;
    const { stacks, self, total } = this.costs;
    /** @type {Map<number, CallNode>} */
    const found = new Map();
    /** @type {(stack: number, weight: number) => void} */
    const add = (stack, weight) => {
      if (stack < 0 || weight === 0) return;
      const func = stacks.func[stack];
      let child = found.get(func);
      if (!child) found.set(func, (child = new CallNode(this.costs, this.isInverted, this, func)));
      child.members.push(stack, weight);
      child.weight += weight;
      if (weight > child.#heaviest) [child.#heaviest, child.typical] = [weight, stack];
    };
    /** @type {(first: number, end: number) => void} */
    const addSiblings = (first, end) => {
      for (let stack = first; stack < end; stack = stacks.end[stack]) add(stack, total[stack]);
    };
    if (!this.parent && !this.isInverted) addSiblings(0, stacks.count);
    if (!this.parent && this.isInverted) self.forEach((weight, stack) => add(stack, weight));
    for (let i = 0; i < this.members.length; i += 2) {
      const stack = this.members[i];
      if (this.isInverted) add(stacks.parent[stack], this.members[i + 1]);
      else addSiblings(stack + 1, stacks.end[stack]);
    }
    this.members = [];
    this.#children = [...found.values()].sort((a, b) => b.weight - a.weight || a.func - b.func);
    return this.#children;
  }

  /** The nodes from the root to this one. */
  get lineage() {
    /** @type {CallNode[]} */
    const nodes = [];
    for (let /** @type {CallNode | undefined} */ at = this; at; at = at.parent) nodes.push(at);
    return nodes.reverse();
  }

  get path() {
    return this.lineage.slice(1).map((node) => node.func);
  }

  /**
   * Goes as far along a path of functions as there are nodes.
   * @param {number[]} path
   */
  follow(path) {
    /** @type {CallNode} */
    let node = this;
    for (const func of path) {
      const child = node.children.find((candidate) => candidate.func === func);
      if (!child) break;
      node = child;
    }
    return node;
  }
}
