/** @import {Stacks} from "./stacks.js" */

/** @typedef {Record<"self" | "total", Float64Array>} Sums */

/** The weight of each chain, and sums over those, as src/profile/costs.cpp defines them. */
export class Costs {
  /**
   * @param {Stacks} stacks
   * @param {Float64Array} weights of the stacks that samples name
   * @param {Uint8Array} [only] the chains that count, if not all do
   */
  constructor(stacks, weights, only) {
    const { count, home, parent } = stacks;
    const self = stacks.isRecorded && !only ? weights : new Float64Array(count);
    for (let stack = 0; self !== weights && stack < weights.length; stack++) {
      if (!only || only[home[stack]]) self[home[stack]] += weights[stack];
    }
    const total = self.slice();
    let sum = 0;
    for (let chain = count - 1; chain >= 0; chain--) {
      if (parent[chain] >= 0) total[parent[chain]] += total[chain];
      else sum += total[chain];
    }
    this.stacks = stacks;
    /** Of the samples that end with each chain. */
    this.self = self;
    /** With those of its descendants. */
    this.total = total;
    this.sum = sum;
  }

  /**
   * Sums by key. A sample counts once in a key's total, however often the key recurs in it.
   * @param {Int32Array} keyOfFrame
   * @param {number} keyCount
   * @param {Uint8Array} [only] the chains that can have a key of interest
   * @returns {Sums}
   */
  by(keyOfFrame, keyCount, only) {
    const self = new Float64Array(keyCount);
    const total = new Float64Array(keyCount);
    const countedUntil = new Int32Array(keyCount);
    const { count, nodes, start, stop, end } = this.stacks;
    const { self: ownWeights, total: weights } = this;
    for (let chain = 0; chain < count; chain++) {
      if (only && !only[chain] && (chain = only.indexOf(1, chain)) < 0) break;
      const weight = weights[chain];
      const last = stop[chain];
      if (weight === 0 || start[chain] === last) continue;
      const until = end[chain];
      let key = 0;
      for (let node = start[chain]; node < last; node++) {
        key = keyOfFrame[nodes[node]];
        if (chain < countedUntil[key]) continue;
        total[key] += weight;
        countedUntil[key] = until;
      }
      self[key] += ownWeights[chain];
    }
    return { self, total };
  }

  /**
   * Who called a function, and what it called. Each sample counts once, at its innermost call of
   * the function, and a function that calls itself is one call. So the callers add up to the
   * function's total, and their `self` is the first level of `sonde report -f callers`.
   * @param {number} func
   * @param {number} funcCount the key `funcCount` stands for no caller, and for no callee
   * @param {Uint8Array} passes the chains whose stacks pass through the function
   * @returns {{callers: Sums, callees: Sums}}
   */
  calls(func, funcCount, passes) {
    const { stacks } = this;
    const { nodes, start, stop, parent, funcOfFrame } = stacks;
    const [callers, callees] = [0, 1].map(() => ({
      self: new Float64Array(funcCount + 1),
      total: new Float64Array(funcCount + 1),
    }));
    const [callerAt, calleeAt] = [0, 1].map(() => new Int32Array(stacks.count));
    for (let chain = 0; chain < stacks.count; chain++) {
      if (!passes[chain] || this.total[chain] === 0) continue;
      const above = parent[chain];
      let previous = above >= 0 ? funcOfFrame[stacks.lastFrame(above)] : funcCount;
      let caller = above >= 0 ? callerAt[above] : funcCount;
      let callee = above >= 0 ? calleeAt[above] : funcCount;
      for (let node = start[chain]; node < stop[chain]; node++) {
        const current = funcOfFrame[nodes[node]];
        if (current === func && previous !== func) caller = previous;
        if (current === func) callee = funcCount;
        else if (previous === func) callee = current;
        previous = current;
      }
      callerAt[chain] = caller;
      calleeAt[chain] = callee;
      const weight = this.self[chain];
      callers.total[caller] += weight;
      callees.total[callee] += weight;
      if (previous === func) callers.self[caller] += weight;
      if (previous === callee || previous === func) callees.self[callee] += weight;
    }
    return { callers, callees };
  }
}
