/** @import {Data} from "../data/data.js" */

/** The chain whose one frame stands for a stack that transforms have left nothing of. */
const HIDDEN_CHAIN = 1;

/**
 * Many functions share a bit, but a chain that lacks it need not be searched for any of them.
 * @param {number} func
 */
function bitOf(func) {
  return 1 << (func % 32);
}

/**
 * All stacks, as one tree. A chain is a run of frames in which no stack ends or branches off, and a
 * node is one frame in a chain. Weights are kept by chain, since there are far fewer of those.
 *
 * Chains are numbered depth first, so the descendants of chain N are those from N + 1 up to
 * `end[N]`. A transform can leave a chain without nodes. Such a chain is nobody's `parent`.
 */
export class Stacks {
  /** Whether no transform has made it, so that each stack is its own `home`. */
  isRecorded = false;
  /** The function that was asked for last is mostly the one that the next transform is about. */
  #lastAsked = { func: -1, passes: new Uint8Array() };

  /**
   * @param {Int32Array} funcOfFrame
   * @param {object} shape
   * @param {Int32Array} shape.nodes the frame of each node
   * @param {Int32Array} shape.start each chain's first node
   * @param {Int32Array} shape.stop the node after its last
   * @param {Int32Array} shape.parent -1 for none
   * @param {Int32Array} shape.end
   * @param {Int32Array} shape.bits the `bitOf` of all functions in each chain, and maybe of others
   * @param {Int32Array} shape.home for each stack that a sample names, the chain that it ends with
   */
  constructor(funcOfFrame, { nodes, start, stop, parent, end, bits, home }) {
    this.funcOfFrame = funcOfFrame;
    this.count = start.length;
    this.nodes = nodes;
    this.start = start;
    this.stop = stop;
    this.parent = parent;
    this.end = end;
    this.bits = bits;
    this.home = home;
  }

  /** @param {Data} data */
  static of({ chains: { depth, length }, nodes, frames }) {
    const count = depth.length;
    const bounds = new Int32Array(count + 1);
    const [parent, end, bits, home] = [0, 1, 2, 3].map(() => new Int32Array(count));
    end.fill(count);
    for (let chain = 0; chain < count; chain++) {
      let above = chain - 1;
      for (; above >= 0 && depth[above] >= depth[chain]; above = parent[above]) end[above] = chain;
      parent[chain] = above;
      bounds[chain + 1] = bounds[chain] + length[chain];
      for (let node = bounds[chain]; node < bounds[chain + 1]; node++) {
        bits[chain] |= bitOf(frames.func[nodes[node]]);
      }
      home[chain] = chain;
    }
    const [start, stop] = [bounds.subarray(0, count), bounds.subarray(1)];
    const stacks = new Stacks(frames.func, { nodes, start, stop, parent, end, bits, home });
    stacks.isRecorded = true;
    return stacks;
  }

  /**
   * The same chains with other nodes. Where a chain has none left, its stacks end above it.
   * @param {Int32Array} nodes
   * @param {Int32Array} start
   * @param {Int32Array} stop
   */
  withNodes(nodes, start, stop) {
    // A later transform may need this chain, whose node is the first of all.
    [start[HIDDEN_CHAIN], stop[HIDDEN_CHAIN]] = [0, 1];
    const parent = new Int32Array(this.count);
    for (let chain = 0; chain < this.count; chain++) {
      const above = this.parent[chain];
      parent[chain] = above >= 0 && start[above] === stop[above] ? parent[above] : above;
    }
    const home = this.home.slice();
    for (let stack = 0; stack < home.length; stack++) {
      const chain = home[stack];
      if (start[chain] < stop[chain]) continue;
      home[stack] = parent[chain] >= 0 ? parent[chain] : HIDDEN_CHAIN;
    }
    return new Stacks(this.funcOfFrame, { ...this, nodes, start, stop, parent, home });
  }

  /**
   * @param {number} chain
   * @returns {number} -1 if it has no node, or if `chain` is -1
   */
  lastFrame(chain) {
    return chain >= 0 && this.start[chain] < this.stop[chain]
      ? this.nodes[this.stop[chain] - 1]
      : -1;
  }

  /**
   * The frames of the stack that ends with a chain, from the root down.
   * @param {number} chain
   */
  framesOf(chain) {
    const frames = [];
    for (let at = chain; at >= 0; at = this.parent[at]) {
      for (let node = this.stop[at]; node > this.start[at];) frames.push(this.nodes[--node]);
    }
    return frames.reverse();
  }

  /**
   * A small number for each frame, by its function, and the bits of the functions that get no 0.
   * @param {(func: number) => number | boolean} markOf
   */
  markFrames(markOf) {
    const { funcOfFrame } = this;
    const marks = new Uint8Array(funcOfFrame.length);
    let wanted = 0;
    for (let frame = 0; frame < marks.length; frame++) {
      marks[frame] = Number(markOf(funcOfFrame[frame]));
      if (marks[frame]) wanted |= bitOf(funcOfFrame[frame]);
    }
    return { marks, wanted };
  }

  /**
   * For each chain, whether the stack that ends with it passes through one function.
   * @param {number} func
   */
  chainsOf(func) {
    if (this.#lastAsked.func !== func) {
      this.#lastAsked = { func, passes: this.through((other) => other === func) };
    }
    return this.#lastAsked.passes;
  }

  /**
   * The same for any of several functions.
   * @param {(func: number) => number | boolean} isWanted
   */
  through(isWanted) {
    const { count, nodes, start, stop, end, bits } = this;
    const { marks, wanted } = this.markFrames(isWanted);
    const passes = new Uint8Array(count);
    for (let chain = 0; chain < count; chain++) {
      if ((bits[chain] & wanted) === 0) continue;
      let node = start[chain];
      while (node < stop[chain] && !marks[nodes[node]]) node++;
      if (node === stop[chain]) continue;
      passes.fill(1, chain, end[chain]);
      chain = end[chain] - 1;
    }
    return passes;
  }
}
