// The rows of the timeline.
/** @import {View} from "../state/view.js" */

/**
 * @typedef {object} Track
 * @property {string} choice what `State.thread` is when it is chosen
 * @property {string} title
 * @property {number[]} threads
 * @property {number} process
 * @property {number} weight of the samples that the range, the labels and the transforms choose
 * @property {"alone" | "folded" | "unfolded" | "inner"} kind "alone" is a process with one thread
 */

/** With more processes than this, they begin folded. */
const MOST_UNFOLDED = 3;

/**
 * The processes, the heaviest first, and under those that are unfolded their threads likewise.
 * @param {View} view
 * @returns {Track[]}
 */
export function listTracks(view) {
  const { data, state } = view;
  /** @type {Track[][]} */
  const groups = data.processes.map(() => []);
  data.threads.forEach(({ title, process }, i) => {
    const weight = view.weights.byThread[i];
    groups[process].push({ choice: `t${i}`, title, threads: [i], process, weight, kind: "inner" });
  });
  /** @type {(a: Track, b: Track) => number} */
  const heavierFirst = (a, b) => b.weight - a.weight;
  const ranked = groups.map((inner, process) => {
    const { title } = data.processes[process];
    if (inner.length === 1) return [{ ...inner[0], title, kind: /** @type {const} */ ("alone") }];
    const isUnfolded =
      groups.length <= MOST_UNFOLDED !== state.folds.includes(process) ||
      inner.some(({ choice }) => choice === state.thread);
    /** @type {Track} */
    const whole = {
      ...{ choice: `p${process}`, title, process, kind: isUnfolded ? "unfolded" : "folded" },
      threads: inner.flatMap(({ threads }) => threads),
      weight: inner.reduce((sum, { weight }) => sum + weight, 0),
    };
    return isUnfolded ? [whole, ...inner.sort(heavierFirst)] : [whole];
  });
  return ranked.sort((a, b) => heavierFirst(a[0], b[0])).flat();
}
