/** @import {Data, Stacks, Thread} from "./data.js" */
/** @import {State} from "./state.js" */

/**
 * @param {Thread} thread
 * @param {number} index
 * @param {string} choice "" for all, "pN" for a process or "tN" for a thread
 */
export function isChosen(thread, index, choice) {
  return choice === "" || choice === `t${index}` || choice === `p${thread.process}`;
}

/**
 * For each set of labels, whether it has the chosen one.
 * @param {Data} data
 * @param {string} choice "KEY=VALUE", or "" for all
 */
export function labelFilter(data, choice) {
  return data.labelSets.map((set) => choice === "" || set.some((l) => l.join("=") === choice));
}

/**
 * The CPU times of a thread's samples, if those without any are waits that lasted for their value.
 * @param {Data} data
 * @param {Thread} thread
 * @param {number} metric
 */
export function cpuTimesBeside(data, thread, metric) {
  if (data.metrics[metric].name !== "wall") return undefined;
  return thread.values[data.metrics.findIndex(({ name }) => name === "cpu")];
}

/** The weight of each stack among the samples that a state chooses, and sums over those. */
export class Costs {
  /**
   * @param {Data} data
   * @param {Stacks} stacks
   * @param {State} state
   */
  constructor(data, stacks, state) {
    this.stacks = stacks;
    this.self = new Float64Array(stacks.count);
    this.sum = 0;
    const hasLabel = labelFilter(data, state.label);
    const [from, until] = state.range ?? [-Infinity, Infinity];
    data.threads.forEach((thread, index) => {
      if (!isChosen(thread, index, state.thread)) return;
      const { time, stack, labels } = thread;
      const values = thread.values[state.metric];
      const cpu = state.range && cpuTimesBeside(data, thread, state.metric);
      for (let row = 0; row < time.length; row++) {
        if (!hasLabel[row < labels.length ? labels[row] : 0]) continue;
        const end = time[row];
        let value = end >= from && end < until ? values[row] : 0;
        if (cpu && cpu[row] === 0) {
          const inside = Math.min(end, until) - Math.max(end - values[row] / 1000, from);
          value = 1000 * Math.max(inside, 0);
        }
        this.sum += value;
        if (stack[row] >= 0) this.self[stack[row]] += value;
      }
    });
    this.total = this.self.slice();
    for (let stack = stacks.count - 1; stack >= 0; stack--) {
      if (stacks.parent[stack] >= 0) this.total[stacks.parent[stack]] += this.total[stack];
    }
  }

  /**
   * Sums by key. A sample counts once in a key's total, however often the key recurs in it.
   * @param {number} keyCount
   * @param {(stack: number) => number} keyOf -1 for none
   * @param {number} [only] a function whose stacks alone have keys, which is much quicker
   */
  by(keyCount, keyOf, only) {
    const self = new Float64Array(keyCount);
    const total = new Float64Array(keyCount);
    const countedUntil = new Int32Array(keyCount);
    const { count, end, func } = this.stacks;
    for (let stack = 0; stack < count; stack++) {
      if (only !== undefined) stack = func.indexOf(only, stack);
      if (stack < 0) break;
      if (this.total[stack] === 0) {
        stack = end[stack] - 1;
        continue;
      }
      const key = keyOf(stack);
      if (key < 0) continue;
      self[key] += this.self[stack];
      if (stack < countedUntil[key]) continue;
      total[key] += this.total[stack];
      countedUntil[key] = end[stack];
    }
    return { self, total };
  }
}
