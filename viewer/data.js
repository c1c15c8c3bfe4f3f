// The profile as src/formats/html writes it. Times are microseconds from the start.

/**
 * @typedef {{name: string, unit: "nanoseconds" | "bytes" | "count", summary: string[]}} Metric
 * @typedef {[start: number, end: number | null, name: string, text: string]} Marker
 *
 * @typedef {object} Thread
 * @property {string} title
 * @property {number} process
 * @property {number[]} time
 * @property {number[]} stack -1 for none
 * @property {number[][]} values one column for each metric
 * @property {number[]} labels rows of `labelSets`; it may end early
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
 * @property {string[]} categories
 * @property {string[]} files the first is none
 * @property {Record<number, string>} sources by file
 * @property {Record<"name" | "brief" | "library", string[]>} functions a brief name has no parameters
 * @property {Record<"func" | "file" | "line" | "category" | "inlined", number[]>} frames
 * @property {{depth: number[], frame: number[]}} stacks depth first, parents before children
 * @property {[key: string, value: string][][]} labelSets
 * @property {string[]} processes
 * @property {Thread[]} threads
 */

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
 * @param {string} json
 * @returns {Data}
 */
export function parseData(json) {
  /** @type {Data} */
  const data = JSON.parse(json);
  for (const { time } of data.threads) {
    // They are stored as differences.
    for (let row = 1; row < time.length; row++) time[row] += time[row - 1];
  }
  return data;
}
