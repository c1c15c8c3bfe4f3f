// The heights of the timeline's bars. Each bar has a weight for each of TONES.
import { firstAtLeast } from "../data/columns.js";
import { TONES, tonesOfFrames } from "./tones.js";
/** @import {View} from "../state/view.js" */
/** @import {Axis} from "./axis.js" */

/**
 * Samples of one thread that are drawn as one, with the stack of the last of them. Its ends are
 * counted in bars. Unless the metric is a time, they are the same.
 * @typedef {{start: number, end: number, weight: number, stack: number, tone: number}} Group
 */

export const BAR_WIDTH = 2;
/** A group of short samples fills about this part of a bar, which is one pixel. */
const FINEST_PART = 1 / 16;

/** @param {View} view */
function isOfTime({ data, state }) {
  return data.metrics[state.metric].unit === "nanoseconds";
}

/**
 * @param {View} view
 * @param {number} index of a thread
 * @param {Axis} axis
 */
function groupSamples(view, index, axis) {
  const { data, selection, recorded } = view;
  const { time, labels, stack } = data.threads[index];
  const values = selection.valuesOf(data.threads[index]);
  const cpu = selection.cpuTimesOf(data.threads[index]);
  const tones = tonesOfFrames(view);
  const waiting = TONES.indexOf("waiting");
  const scale = axis.scale / BAR_WIDTH;
  const barsPerUnit = isOfTime(view) ? scale / 1000 : 0;
  const least = barsPerUnit && FINEST_PART / barsPerUnit;
  const { hasLabels } = selection;
  const isLabelled = labels.length > 0;
  /** @type {Group[]} */
  const groups = [];
  if (!isLabelled && !hasLabels[0]) return groups;
  // A sample has the time of its end, so later ones may reach into the span.
  const last = cpu ? time.length : Math.min(firstAtLeast(time, axis.last) + 1, time.length);
  for (let row = firstAtLeast(time, axis.first), weight = 0; row < last; row++) {
    if ((isLabelled && !hasLabels[labels[row]]) || (weight += values[row]) <= least) continue;
    const end = (time[row] - axis.first) * scale;
    const start = Math.max(end - weight * barsPerUnit, 0);
    const tone = cpu?.[row] === 0 ? waiting : (tones[recorded.stacks.lastFrame(stack[row])] ?? 0);
    if (start < axis.pixels / BAR_WIDTH)
      groups.push({ start, end, weight, stack: stack[row], tone });
    weight = 0;
  }
  return groups;
}

/**
 * The samples of the search stand out or, without one, those of the chosen function.
 * @param {View} view
 */
function highlightOf(view) {
  if (view.matched) return { chains: view.matched.chains, tone: TONES.indexOf("match") };
  const { func } = view.state;
  return func >= 0
    ? { chains: view.stacks.chainsOf(func), tone: TONES.indexOf("accent") }
    : undefined;
}

/**
 * Time is spread over the bars that it has lasted for, so a thread that is busy throughout has 1 in
 * each.
 * @param {View} view
 * @param {Group[]} groups
 * @param {number} count of bars
 */
function fillBars(view, groups, count) {
  const { kept, stacks } = view.shape;
  const highlight = highlightOf(view);
  const isTime = isOfTime(view);
  const bars = new Float64Array(count * TONES.length);
  for (const { start, end, weight, stack, tone: own } of groups) {
    if (kept && !kept[stack]) continue;
    const tone = highlight?.chains[stacks.home[stack]] ? highlight.tone : own;
    if (!isTime) bars[Math.floor(start) * TONES.length + tone] += weight;
    for (let bar = Math.floor(start); isTime && bar < Math.min(end, count); bar++) {
      bars[bar * TONES.length + tone] += Math.min(bar + 1, end) - Math.max(bar, start);
    }
  }
  return bars;
}

/**
 * The bars of some threads together.
 * @param {View} view
 * @param {Axis} axis
 * @param {number[]} threads
 */
function sumBars(view, axis, threads) {
  const { metric, label, hideIdle, waiter, range } = view.state;
  const inputs = [axis, metric, label, hideIdle, waiter, view.selection.isOfOneMoment && range];
  /** @type {Map<number, Group[]>} */
  const grouped = view.memo("groups", inputs, () => new Map());
  /** @type {Map<number, Float64Array>} */
  const filled = view.memo(
    "bars",
    [grouped, view.shape.kept, highlightOf(view)?.chains],
    () => new Map(),
  );
  const count = Math.ceil(axis.pixels / BAR_WIDTH);
  const sum = new Float64Array(count * TONES.length);
  for (const index of threads) {
    const groups = grouped.get(index) ?? groupSamples(view, index, axis);
    grouped.set(index, groups);
    const bars = filled.get(index) ?? fillBars(view, groups, count);
    // Thousands of short threads would need more memory for this than it saves them time.
    if (groups.length > count) filled.set(index, bars);
    for (let i = 0; i < sum.length; i++) sum[i] += bars[i];
  }
  return sum;
}

/** @param {Float64Array} bars */
function tallestBar(bars) {
  let most = 1;
  for (let first = 0; first < bars.length; first += TONES.length) {
    let sum = 0;
    for (let tone = 0; tone < TONES.length; tone++) sum += bars[first + tone];
    most = Math.max(most, sum);
  }
  return most;
}

/**
 * The bars of a track, and the weight that fills one. For time, that is one busy thread, or in a
 * process all that were busy at once. Other units have one scale for all tracks.
 * @param {View} view
 * @param {Axis} axis
 * @param {number[]} threads
 */
export function measureTrack(view, axis, threads) {
  const { data } = view;
  const bars = sumBars(view, axis, threads);
  if (isOfTime(view)) return { bars, full: threads.length > 1 ? tallestBar(bars) : 1 };
  const full = view.memo("tallest bar", [axis, view.selection], () => {
    const groups = data.processes.map(() => /** @type {number[]} */ ([]));
    data.threads.forEach(({ process }, index) => groups[process].push(index));
    return groups.reduce((most, it) => Math.max(most, tallestBar(sumBars(view, axis, it))), 1);
  });
  return { bars, full };
}
