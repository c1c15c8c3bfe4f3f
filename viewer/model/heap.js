// What a range of time means for a heap. This follows src/profile/heap_period.cpp.
import { metricNamed } from "../data/data.js";
/** @import {Data, Process, Thread} from "../data/data.js" */

/**
 * Whether a metric is of what was live at one moment, and the profile can tell that for any range.
 * @param {Data} data
 * @param {number} metric
 */
export function isOfOneMoment(data, metric) {
  const { name } = data.metrics[metric];
  return data.hasTimesOfFrees && ["live-bytes", "live-objects", "peak-bytes"].includes(name);
}

/**
 * When a process held the most within a range.
 * @param {Process} process
 * @param {number[]} range
 * @returns {number | undefined} nothing if that is its highest peak of all
 */
function peakWithin({ time, bytes }, [from, until]) {
  let peak = { time: from, bytes: 0 };
  let highest = 0;
  for (let row = 0; row < time.length; row++) {
    highest = Math.max(highest, bytes[row]);
    if (time[row] <= from) peak = { time: from, bytes: bytes[row] };
    else if (time[row] < until && bytes[row] > peak.bytes)
      peak = { time: time[row], bytes: bytes[row] };
  }
  return highest > 0 && peak.bytes === highest ? undefined : peak.time;
}

/**
 * For each row of a thread, what it had live at the end of a range or, for the metric of peaks,
 * when its process held the most within the range.
 * @param {Data} data
 * @param {Thread} thread
 * @param {number} metric
 * @param {number[]} range
 */
export function valuesInPeriod(data, thread, metric, range) {
  const { time, values, frees } = thread;
  const process = data.processes[thread.process];
  if (process.end !== null && process.end < range[0]) return new Float64Array(time.length);
  const { name } = data.metrics[metric];
  const peak = name === "peak-bytes" ? peakWithin(process, range) : Infinity;
  /** @type {(at: number) => boolean} */
  const hasHappened = (at) => at < range[1] && at <= (peak ?? Infinity);
  // The rows have exact values for the highest peak.
  if (peak === undefined) return values[metric].map((it, row) => (hasHappened(time[row]) ? it : 0));

  const isCount = name === "live-objects";
  const atExit = isCount ? metric : metricNamed(data, "live-bytes");
  const live = values[atExit].slice();
  frees.row.forEach((row, i) => {
    if (!hasHappened(frees.time[i])) live[row] += (isCount ? frees.objects : frees.bytes)[i];
  });
  return live.map((value, row) => (hasHappened(time[row]) ? value : 0));
}
