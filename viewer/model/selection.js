import { firstAtLeast } from "../data/columns.js";
import { metricNamed } from "../data/data.js";
import { isOfOneMoment, valuesInPeriod } from "./heap.js";
/** @import {Data, Marker, Thread} from "../data/data.js" */
/** @import {State} from "../state/state.js" */

/**
 * @param {Data} data
 * @param {number} set a row of `labelSets`
 * @param {string} key
 */
export function labelValue(data, set, key) {
  return data.labelSets[set].find((label) => label[0] === key)?.[1];
}

/**
 * For each set of labels, whether it passes `--label`, `--hide-idle` and `--waiter`.
 * @param {Data} data
 * @param {State} state
 */
function labelFilter(data, { label, hideIdle, waiter }) {
  const name = data.functions.name[waiter];
  return Uint8Array.from(data.labelSets, (labels, set) =>
    Number(
      (label === "" || labels.some((pair) => pair.join("=") === label)) &&
        !(hideIdle && labelValue(data, set, "idle")) &&
        (waiter < 0 || `;${labelValue(data, set, "waiter")};`.includes(`;${name};`)),
    ),
  );
}

/**
 * `Selection.add` for samples without labels or waits, which a loop of its own makes far quicker.
 * @param {Float64Array} values
 * @param {Int32Array} stacks
 * @param {Float64Array} sums
 * @param {Uint8Array} [kept]
 */
function addByStack(values, stacks, sums, kept) {
  let all = 0;
  for (let row = 0; row < values.length; row++) {
    const stack = stacks[row];
    if (kept !== undefined && kept[stack] === 0) continue;
    all += values[row];
    sums[stack] += values[row];
  }
  return all;
}

/** The samples that the state chooses, by the rules of src/profile/filter.cpp. */
export class Selection {
  /**
   * @param {Data} data
   * @param {State} state
   * @param {Uint8Array} [kept] the stacks that transforms have left
   */
  constructor(data, state, kept) {
    this.data = data;
    this.metric = state.metric;
    this.choice = state.thread;
    this.range = state.range;
    this.label = state.label;
    this.kept = kept;
    /** A range then changes the values, and leaves the rows from before it in. */
    this.isOfOneMoment = isOfOneMoment(data, state.metric);
    this.hasLabels = labelFilter(data, state);
  }

  /** @param {number} index of a thread */
  hasThread(index) {
    return ["", `t${index}`, `p${this.data.threads[index].process}`].includes(this.choice);
  }

  /**
   * Whether a sample passes the labels and the transforms.
   * @param {Thread} thread
   * @param {number} row
   */
  hasRow({ labels, stack }, row) {
    if (!this.hasLabels[labels.length > 0 ? labels[row] : 0]) return false;
    return !this.kept || this.kept[stack[row]] === 1;
  }

  /**
   * The metric's value in each row of a thread.
   * @param {Thread} thread
   */
  valuesOf(thread) {
    const { data, metric, range } = this;
    return range && this.isOfOneMoment
      ? valuesInPeriod(data, thread, metric, range)
      : thread.values[metric];
  }

  /**
   * The CPU times of a thread's samples, if those without any are waits that lasted for their value.
   * @param {Thread} thread
   */
  cpuTimesOf(thread) {
    if (this.data.metrics[this.metric].name !== "wall") return undefined;
    return thread.values[metricNamed(this.data, "cpu")];
  }

  /**
   * Those that have the chosen label and touch the span.
   * @param {Thread} thread
   * @param {number[]} span
   * @returns {Marker[]}
   */
  markersOf({ markers }, [from, until] = this.range ?? [0, Infinity]) {
    return markers.filter(
      ([start, end, , , labels]) =>
        start < until && (end ?? start) >= from && (this.label === "" || this.hasLabels[labels]),
    );
  }

  /**
   * Adds each of a thread's chosen samples to the sum for its key, and returns the sum of all.
   * @param {Thread} thread
   * @param {Int32Array} keys a column of the thread
   * @param {Float64Array} [sums]
   * @param {number[]} [span] of the rows' times
   */
  add(thread, keys, sums, span = this.isOfOneMoment ? undefined : this.range) {
    const { time, labels, stack } = thread;
    const { hasLabels, kept } = this;
    const [from, until] = span ?? [-Infinity, Infinity];
    const values = this.valuesOf(thread);
    const cpu = span && this.cpuTimesOf(thread);
    const isLabelled = labels.length > 0;
    if (!isLabelled && !hasLabels[0]) return 0;
    const first = firstAtLeast(time, from);
    // A wait has the time of its end, which may lie beyond the range.
    const last = cpu ? time.length : firstAtLeast(time, until);
    if (sums && !isLabelled && !cpu && keys === stack) {
      return addByStack(values.subarray(first, last), stack.subarray(first, last), sums, kept);
    }
    let all = 0;
    for (let row = first; row < last; row++) {
      if ((isLabelled && !hasLabels[labels[row]]) || (kept && !kept[stack[row]])) continue;
      let value = values[row];
      if (cpu && cpu[row] === 0) {
        const after = Math.max(1000 * (time[row] - until), 0);
        value = Math.max(Math.min(value, 1000 * (time[row] - from)) - after, 0);
      } else if (cpu && time[row] >= until) continue;
      all += value;
      if (sums) sums[keys[row]] += value;
    }
    return all;
  }

  /** The weight of each stack, and that of each thread whether it is chosen or not. */
  weigh() {
    const byStack = new Float64Array(this.data.chains.depth.length);
    const byThread = this.data.threads.map((thread, index) =>
      this.add(thread, thread.stack, this.hasThread(index) ? byStack : undefined),
    );
    return { byStack, byThread };
  }

  /** The weight of each set of labels. */
  weighLabels() {
    const sums = new Float64Array(this.data.labelSets.length);
    this.data.threads.forEach((thread, index) => {
      if (!this.hasThread(index)) return;
      if (thread.labels.length > 0) this.add(thread, thread.labels, sums);
      else sums[0] += this.add(thread, thread.labels);
    });
    return sums;
  }
}
