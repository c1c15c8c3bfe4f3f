/** @import {Costs} from "./costs.js" */

/** A member of a node is three numbers: a node of `Stacks`, its chain, and the chain that weighs. */
const MEMBER_SIZE = 3;
/** By function, where its node may be among the children that are being found. A Map is slower. */
let placeOfChild = new Int32Array();

/**
 * A box of the flame graph, or a row of the call tree: all stacks that pass through the same
 * functions, from their root or, inverted, from their leaf. Its children are worked out when first
 * asked for, so only what is shown costs any time.
 */
export class CallNode {
  /** @type {CallNode[] | undefined} */
  #children;
  /** @type {number[]} */
  #members = [];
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
    /** The frame of its heaviest member, which gives it its colour and its line. */
    this.frame = -1;
  }

  /**
   * Its weight by other costs of the same stacks, which must be a part of its own.
   * @param {Costs} costs
   */
  weightIn(costs) {
    if (costs === this.costs) return this.weight;
    if (!this.parent) return costs.sum;
    const weights = this.isInverted ? costs.self : costs.total;
    let sum = 0;
    for (let i = 0; i < this.#members.length; i += MEMBER_SIZE)
      sum += weights[this.#members[i + 2]];
    return sum;
  }

  /**
   * The part of that weight in which its function is the leaf.
   * @param {Costs} costs
   */
  selfIn(costs) {
    if (this.isInverted) return this.depth === 1 ? this.weightIn(costs) : 0;
    let sum = 0;
    for (let i = 0; i < this.#members.length; i += MEMBER_SIZE) {
      const chain = this.#members[i + 1];
      if (this.#members[i] + 1 === costs.stacks.stop[chain]) sum += costs.self[chain];
    }
    return sum;
  }

  /** For each chain, whether the stack that ends with it passes through this upright node. */
  markChains() {
    const { count, end } = this.costs.stacks;
    const marks = new Uint8Array(count);
    for (let i = 0; i < this.#members.length; i += MEMBER_SIZE) {
      marks.fill(1, this.#members[i + 1], end[this.#members[i + 1]]);
    }
    return marks;
  }

  /** The heaviest first. */
  get children() {
    if (this.#children) return this.#children;
    const { nodes, funcOfFrame } = this.costs.stacks;
    const weights = this.isInverted ? this.costs.self : this.costs.total;
    // There are no more functions than frames.
    if (placeOfChild.length < funcOfFrame.length) placeOfChild = new Int32Array(funcOfFrame.length);
    /** @type {CallNode[]} */
    const found = [];
    /** @type {(node: number, chain: number, weighing: number) => void} */
    const add = (node, chain, weighing) => {
      const weight = weights[weighing];
      if (weight === 0) return;
      const func = funcOfFrame[nodes[node]];
      let child = found[placeOfChild[func]];
      if (child?.func !== func) {
        child = new CallNode(this.costs, this.isInverted, this, func);
        placeOfChild[func] = found.push(child) - 1;
      }
      child.#members.push(node, chain, weighing);
      child.weight += weight;
      if (weight <= child.#heaviest) return;
      child.#heaviest = weight;
      child.frame = nodes[node];
    };
    if (this.isInverted) this.#findCallers(add);
    else this.#findCallees(add);
    this.#children = found.sort((a, b) => b.weight - a.weight || a.func - b.func);
    return this.#children;
  }

  /** @param {(node: number, chain: number, weighing: number) => void} add */
  #findCallees(add) {
    const { count, start, stop, end } = this.costs.stacks;
    /** @type {(first: number, last: number) => void} */
    const addChains = (first, last) => {
      for (let chain = first; chain < last;) {
        const isEmpty = start[chain] === stop[chain];
        if (!isEmpty) add(start[chain], chain, chain);
        chain = isEmpty ? chain + 1 : end[chain];
      }
    };
    if (!this.parent) addChains(0, count);
    for (let i = 0, members = this.#members; i < members.length; i += MEMBER_SIZE) {
      const chain = members[i + 1];
      if (members[i] + 1 < stop[chain]) add(members[i] + 1, chain, chain);
      else addChains(chain + 1, end[chain]);
    }
  }

  /** @param {(node: number, chain: number, weighing: number) => void} add */
  #findCallers(add) {
    const { count, start, stop, parent } = this.costs.stacks;
    for (let chain = 0; !this.parent && chain < count; chain++) {
      if (start[chain] < stop[chain]) add(stop[chain] - 1, chain, chain);
    }
    for (let i = 0, members = this.#members; i < members.length; i += MEMBER_SIZE) {
      const chain = members[i + 1];
      if (members[i] > start[chain]) add(members[i] - 1, chain, members[i + 2]);
      else if (parent[chain] >= 0) add(stop[parent[chain]] - 1, parent[chain], members[i + 2]);
    }
  }

  /** The last node of the trunk, which is the run of descendants that have nearly all its weight. */
  get trunkEnd() {
    /** @type {CallNode} */
    let node = this;
    while (node.children[0]?.weight >= 0.9 * this.weight) node = node.children[0];
    return node;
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

  /**
   * A node of a function, on the way that most of its samples take.
   * @param {number} func
   * @param {Costs} costs of the samples that pass through it
   */
  find(func, costs) {
    /** @type {CallNode | undefined} */
    let node = this;
    while (node && node.func !== func) {
      /** @type {CallNode | undefined} */
      let best;
      let most = 0;
      for (const child of node.children) {
        if (child.weight <= most) break;
        const weight = child.weightIn(costs);
        if (weight > most) [best, most] = [child, weight];
      }
      node = best;
    }
    return node;
  }
}
