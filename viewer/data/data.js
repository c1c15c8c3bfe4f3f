// The profile as src/formats/html writes it. Times are microseconds from the start.
import { unpackColumn } from "./columns.js";

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {"nanoseconds" | "bytes" | "count" | "share"} unit
 * @property {string[]} summary
 *
 * @typedef {[start: number, end: number | null, name: string, text: string, labels: number]} Marker
 *
 * @typedef {object} Thread Its columns have a row for each sample, in time order.
 * @property {string} title
 * @property {number} process
 * @property {Float64Array} time
 * @property {Int32Array} stack the chain that it ends with
 * @property {Float64Array[]} values one column for each metric
 * @property {Int32Array} labels rows of `labelSets`; empty if no sample has any
 * @property {Marker[]} markers
 * @property {Record<"row" | "time" | "bytes" | "objects", Float64Array>} frees the steps in which the blocks of its rows were freed
 *
 * @typedef {object} Process
 * @property {string} title
 * @property {number | null} end
 * @property {Float64Array} time with `bytes`, the size of its heap over time
 * @property {Float64Array} bytes
 *
 * @typedef {object} Functions
 * @property {string[]} name
 * @property {string[]} short it differs from that of any function with another name
 * @property {string[]} typed the name as a programmer would type it; empty if that is the same
 * @property {string[]} bare without any template arguments; empty if that is the short name
 * @property {string[]} library
 * @property {Int32Array} origin one of `Origin`
 *
 * @typedef {object} SourceFile It has neither text nor refusal if no text was asked for.
 * @property {string} path
 * @property {string} [text]
 * @property {string} [refusal] why it has no text
 * @property {boolean} [isNewer] than the program
 *
 * @typedef {object} Listing A function's machine code.
 * @property {[address: string, text: string, remark: string, place: string][]} instructions a place is "FILE:LINE" or empty
 * @property {[firstRow: number, inlinedInto: string][]} parts
 * @property {Int32Array} frames those that are at one of its instructions
 * @property {Int32Array} rows the instruction of each
 *
 * @typedef {object} Comparison The two threads are then the old runs and the new ones.
 * @property {number[][]} divisors by metric and side: what turns the values into means
 * @property {Record<"self" | "total", Int32Array>[]} exceedsNoise by metric, for each function
 * @property {string[]} summary
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} link to the Firefox Profiler, or empty
 * @property {string[]} filters the options that have filtered it before it came into the page
 * @property {number} duration 0 if the samples have no times
 * @property {number} ticksInMicrosecond the unit in which columns of times are packed
 * @property {boolean} hasTimesOfFrees
 * @property {number} samples
 * @property {number} lost
 * @property {number} cut
 * @property {number} metric the one to show first
 * @property {Metric[]} metrics
 * @property {string[]} categories other, native, kernel, jit, waiting, and the scripts' languages
 * @property {SourceFile[]} files the first is none
 * @property {Functions} functions
 * @property {Partial<Record<number, Listing>>} listings by function
 * @property {Partial<Record<number, string>>} listingRefusals why a function has no listing
 * @property {Record<"func" | "file" | "line" | "category" | "inlined", Int32Array>} frames
 * @property {Record<"depth" | "length", Int32Array>} chains see model/stacks.js
 * @property {Int32Array} nodes the frames of one chain after another
 * @property {[key: string, value: string][][]} labelSets
 * @property {Process[]} processes
 * @property {Thread[]} threads
 * @property {Comparison} [comparison]
 */

/** Whose code a function is, as in src/formats/html/origin.hpp. */
export const Origin = { own: 0, foreign: 1, cut: 2, placeholder: 3 };

/**
 * @param {Data} data
 * @param {string} name
 * @returns {number} -1 if there is none
 */
export function metricNamed(data, name) {
  return data.metrics.findIndex((metric) => metric.name === name);
}

/**
 * @param {any} table
 * @param {Int32ArrayConstructor | Float64ArrayConstructor} Kind
 * @param {string[]} keys
 */
function unpackMembers(table, Kind, keys = Object.keys(table)) {
  for (const key of keys) table[key] = unpackColumn(table[key], Kind);
}

/**
 * @param {Data} data
 * @param {Comparison} comparison
 */
function prepareComparison(data, { divisors, exceedsNoise }) {
  for (const verdicts of exceedsNoise) unpackMembers(verdicts, Int32Array);
  data.metrics[1].unit = "share";
  data.threads.forEach((thread, side) => {
    thread.values = thread.values.map((sums, i) => sums.map((sum) => sum / divisors[i][side]));
  });
}

/**
 * A heap without a leak would open as an empty page, so it opens at its peak.
 * @param {Data} data
 */
function firstMetric(data) {
  const peak = metricNamed(data, "peak-bytes");
  if (peak < 0 || data.metric !== metricNamed(data, "live-bytes")) return data.metric;
  return data.threads.some(({ values }) => values[data.metric].some(Boolean)) ? data.metric : peak;
}

/** @param {string} json */
export function parseData(json) {
  /** @type {Data} */
  const data = JSON.parse(json);
  unpackMembers(data, Int32Array, ["nodes"]);
  unpackMembers(data.chains, Int32Array);
  unpackMembers(data.frames, Int32Array);
  unpackMembers(data.functions, Int32Array, ["origin"]);
  for (const thread of data.threads) {
    unpackMembers(thread, Int32Array, ["stack", "labels"]);
    unpackMembers(thread, Float64Array, ["time"]);
    unpackMembers(thread.values, Float64Array);
    unpackMembers(thread.frees, Float64Array);
  }
  for (const process of data.processes) unpackMembers(process, Float64Array, ["time", "bytes"]);
  for (const it of Object.values(data.listings)) unpackMembers(it, Int32Array, ["frames", "rows"]);
  if (data.ticksInMicrosecond > 1) {
    for (const table of [...data.threads.flatMap((it) => [it, it.frees]), ...data.processes]) {
      table.time = table.time.map((ticks) => ticks / data.ticksInMicrosecond);
    }
  }
  if (data.comparison) prepareComparison(data, data.comparison);
  data.metric = firstMetric(data);
  return data;
}
