// The profile as src/formats/html writes it. Times are microseconds from the start.

/**
 * @typedef {{name: string, unit: "nanoseconds" | "bytes" | "count", summary: string[]}} Metric
 * @typedef {[start: number, end: number | null, name: string, text: string]} Marker
 *
 * @typedef {object} Thread
 * @property {string} title
 * @property {number} process
 * @property {Float64Array} time
 * @property {Int32Array} stack -1 for none
 * @property {Float64Array[]} values one column for each metric
 * @property {Int32Array} labels rows of `labelSets`; it may end early
 * @property {Marker[]} markers
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} link to the Firefox Profiler, or empty
 * @property {number} duration 0 if the samples have no times
 * @property {number} samples
 * @property {number} lost
 * @property {number} cut
 * @property {number} metric the one to show first
 * @property {Metric[]} metrics
 * @property {string[]} categories those of `FIXED_CATEGORIES`, then the languages of scripts
 * @property {string[]} files the first is none
 * @property {Record<number, string>} sources by file
 * @property {Record<"name" | "brief" | "library", string[]>} functions a brief name has no parameters
 * @property {Record<"func" | "file" | "line" | "category" | "inlined", Int32Array>} frames
 * @property {Record<"depth" | "frame", Int32Array>} stacks depth first, parents before children
 * @property {[key: string, value: string][][]} labelSets
 * @property {string[]} processes
 * @property {Record<"time" | "bytes", Float64Array>[]} heaps the live bytes of each process
 * @property {Thread[]} threads
 */

const FIXED_CATEGORIES = ["other", "native", "kernel", "jit", "waiting"];

/**
 * The name of a category's colour in style.css. All languages share one.
 * @param {string} category
 */
export function colorName(category) {
  return FIXED_CATEGORIES.includes(category) ? category : "script";
}

/** The stacks as a tree. The descendants of stack N are those from N + 1 up to `end[N]`. */
export class Stacks {
  /** @param {Data} data */
  constructor(data) {
    const { depth, frame } = data.stacks;
    this.count = frame.length;
    this.frame = frame;
    this.func = new Int32Array(this.count);
    this.category = new Uint8Array(this.count);
    this.parent = new Int32Array(this.count);
    this.end = new Int32Array(this.count).fill(this.count);
    for (let stack = 0; stack < this.count; stack++) {
      let parent = stack - 1;
      for (; parent >= 0 && depth[parent] >= depth[stack]; parent = this.parent[parent]) {
        this.end[parent] = stack;
      }
      this.parent[stack] = parent;
      this.func[stack] = data.frames.func[frame[stack]];
      this.category[stack] = data.frames.category[frame[stack]];
    }
  }
}

/**
 * A step of N from the last number is 2N, and one of -N is 2N - 1. Its
 * digits are letters, the lowest first, and only the last is small.
 * @param {[number, string]} column its length and its text
 * @param {Int32ArrayConstructor | Float64ArrayConstructor} Kind
 */
function unpack([length, text], Kind) {
  const numbers = new Kind(length);
  for (let row = 0, at = 0, last = 0; row < length; row++) {
    let code = text.charCodeAt(at++);
    // The base is even, so the lowest digit has the sign.
    const lowest = (code & 31) - 1;
    let size = lowest >> 1;
    for (let unit = 13; code < 97; unit *= 26) {
      code = text.charCodeAt(at++);
      size += unit * ((code & 31) - 1);
    }
    numbers[row] = last += lowest & 1 ? -size - 1 : size;
  }
  return numbers;
}

/**
 * @param {string} json
 * @returns {Data}
 */
export function parseData(json) {
  const data = JSON.parse(json);
  for (const table of [data.stacks, data.frames]) {
    for (const key in table) table[key] = unpack(table[key], Int32Array);
  }
  for (const thread of data.threads) {
    for (const key of ["stack", "labels"]) thread[key] = unpack(thread[key], Int32Array);
    thread.time = unpack(thread.time, Float64Array);
    for (const key in thread.values) thread.values[key] = unpack(thread.values[key], Float64Array);
  }
  for (const heap of data.heaps) {
    for (const key in heap) heap[key] = unpack(heap[key], Float64Array);
  }
  return data;
}
