import { isChosen } from "./costs.js";
/** @import {Data} from "./data.js" */

/**
 * The most bytes that the chosen threads' processes held together, in each of `count` equal steps.
 * @param {Data} data
 * @param {string} choice of threads
 * @param {number} first when the first step begins
 * @param {number} step
 * @param {number} count
 */
export function liveBytes(data, choice, first, step, count) {
  const chosen = data.threads.filter((thread, index) => isChosen(thread, index, choice));
  const changes = [...new Set(chosen.map(({ process }) => data.heaps[process]))]
    .flatMap(({ time, bytes }) =>
      Array.from(time, (at, row) => [at, bytes[row] - (bytes[row - 1] ?? 0)]),
    )
    .sort((a, b) => a[0] - b[0]);
  let next = 0;
  let live = 0;
  while (changes[next]?.[0] < first) live += changes[next++][1];
  return Float64Array.from({ length: count }, (_, place) => {
    let most = live;
    while (changes[next]?.[0] < first + (place + 1) * step) {
      live += changes[next++][1];
      most = Math.max(most, live);
    }
    return most;
  });
}
