// Where the boxes of the stack chart lie, in time.
import { firstAtLeast } from "../data/columns.js";
import { metricNamed } from "../data/data.js";
import { labelValue } from "../model/selection.js";
import { TITLE_WIDTH } from "./axis.js";
/** @import {Marker, Thread} from "../data/data.js" */
/** @import {View} from "../state/view.js" */
/** @import {Axis} from "./axis.js" */

/**
 * @typedef {object} Span
 * @property {number} from
 * @property {number} until
 *
 * @typedef {Span & {func: number, frame: number, caller?: CallSpan}} CallSpan
 * @typedef {Span & {kind: string, row: number}} WaitSpan
 * @typedef {Span & {marker: Marker}} MarkerSpan
 */

const MOST_MARKER_LANES = 6;
/** In microseconds, the longest time without a sample that is not drawn as a gap. */
const LONGEST_PAUSE = 30000;
/** So many rows after a gap are searched for one that began within it or earlier. */
const ROWS_AFTER_GAP = 16;

/**
 * The samples to draw, each with the span that it stands for. Where there are more samples than
 * pixels, that is one for each pixel.
 * @param {View} view
 * @param {Thread} thread
 * @param {Axis} axis
 * @param {number} metric
 */
function pickSamples(view, thread, axis, metric) {
  const { selection } = view;
  const { time } = thread;
  const values = metric === selection.metric ? selection.valuesOf(thread) : thread.values[metric];
  const isTime = view.data.metrics[metric].unit === "nanoseconds";
  const pixel = 1 / axis.scale;
  /** @type {(Span & {row: number})[]} */
  const picked = [];
  let drawnUntil = axis.first;
  /** @type {(row: number) => boolean} */
  const isShown = (row) => values[row] > 0 && selection.hasRow(thread, row);
  /** @type {(row: number, followsHidden: boolean) => number} */
  const startOf = (row, followsHidden) => {
    const length = isTime ? values[row] / 1000 : pixel;
    const start = time[row] - length;
    // A thread that waits a moment for a CPU stays in its calls. Other rows say what a gap is.
    const slack = followsHidden ? 0 : Math.min(LONGEST_PAUSE, isTime ? 30 * length : 0);
    const isJoined = picked.length > 0 && start - drawnUntil <= Math.max(slack, 2 * pixel);
    return isJoined ? drawnUntil : Math.max(start, drawnUntil);
  };
  for (let row = firstAtLeast(time, axis.first); ;) {
    const first = row;
    while (row < time.length && !isShown(row)) row++;
    if (row === time.length) return picked;
    const from = startOf(row, row > first);
    // Rows are in the order of their ends, so a wait comes after a sample that lies within it.
    const isAfterGap = isTime && from > drawnUntil;
    const last = isAfterGap ? Math.min(row + ROWS_AFTER_GAP, time.length - 1) : row;
    for (let later = row + 1; later <= last; later++) {
      if (!isShown(later) || time[later] - values[later] / 1000 >= from) continue;
      const start = startOf(later, row > first);
      if (start < axis.last) picked.push({ from: start, until: from, row: later });
      break;
    }
    if (from >= axis.last) return picked;
    const isNarrow = time[row] < from + pixel;
    drawnUntil = isNarrow ? from + pixel : time[row];
    picked.push({ from, until: drawnUntil, row });
    row = isNarrow ? Math.max(firstAtLeast(time, drawnUntil), row + 1) : row + 1;
  }
}

/**
 * The calls by depth. One goes on for as long as the samples that follow one another share it.
 * @param {View} view
 * @param {Thread} thread
 * @param {Axis} axis
 */
export function layOutCalls(view, thread, axis) {
  const { stacks } = view;
  /** @type {CallSpan[][]} */
  const rows = [];
  for (const { from, until, row } of pickSamples(view, thread, axis, view.state.metric)) {
    /** @type {CallSpan | undefined} */
    let caller;
    stacks.framesOf(stacks.home[thread.stack[row]]).forEach((frame, depth) => {
      const func = stacks.funcOfFrame[frame];
      const last = (rows[depth] ??= []).at(-1);
      if (last?.func === func && last.caller === caller && last.until >= from) last.until = until;
      else rows[depth].push({ from, until, func, frame, caller });
      caller = rows[depth].at(-1);
    });
  }
  return rows;
}

/**
 * The waits, whichever metric is shown.
 * @param {View} view
 * @param {Thread} thread
 * @param {Axis} axis
 */
export function layOutWaits(view, thread, axis) {
  const { data } = view;
  const [wall, cpu] = [metricNamed(data, "wall"), metricNamed(data, "cpu")];
  /** @type {WaitSpan[]} */
  const waits = [];
  if (wall < 0 || cpu < 0) return waits;
  for (const { from, until, row } of pickSamples(view, thread, axis, wall)) {
    if (thread.values[cpu][row] > 0) continue;
    const kind = labelValue(data, thread.labels[row] ?? 0, "wait") ?? "waiting";
    const last = waits.at(-1);
    const isSame = last?.kind === kind && thread.stack[last.row] === thread.stack[row];
    if (last && isSame && last.until >= from) last.until = until;
    else waits.push({ from, until, kind, row });
  }
  return waits;
}

/**
 * The markers in lanes, so that one which lies within another is below it.
 * @param {View} view
 * @param {Thread} thread
 * @param {Axis} axis
 */
export function layOutMarkers(view, thread, axis) {
  const narrowest = axis.timeAt(TITLE_WIDTH + 2) - axis.first;
  const spans = view.selection
    .markersOf(thread, [axis.first, axis.last])
    .map((marker) => ({ from: marker[0], until: marker[1] ?? marker[0], marker }))
    .sort((a, b) => a.from - b.from || b.until - a.until);
  /** @type {MarkerSpan[][]} */
  const lanes = [];
  for (const span of spans) {
    let lane = lanes.findIndex((it) => (it.at(-1)?.marker[1] ?? -Infinity) <= span.from);
    if (lane < 0) lane = Math.min(lanes.length, MOST_MARKER_LANES - 1);
    span.until = Math.max(span.until, span.from + narrowest);
    // It would lie under the one before.
    if (span.until - ((lanes[lane] ??= []).at(-1)?.until ?? -Infinity) >= narrowest / 2) {
      lanes[lane].push(span);
    }
  }
  return lanes;
}
