import { cpuTimesBeside, isChosen, labelFilter } from "./costs.js";
import { colorName } from "./data.js";
import { byId, showTooltip } from "./dom.js";
import { liveBytes } from "./memory.js";
import { Surface } from "./surface.js";
import { amountText, durationText, momentText } from "./text.js";
/** @import {Thread} from "./data.js" */
/** @import {View} from "./view.js" */

const AXIS_HEIGHT = 18;
const MEMORY_HEIGHT = 44;
const TRACK_HEIGHT = 26;
const BAR_HEIGHT = 18;
const TITLE_WIDTH = 190;
const BAR_WIDTH = 2;

/** Live memory, then a track for each thread, the busiest first. Dragging chooses a range. */
export class Timeline {
  /** @type {[number, number] | undefined} Where a drag began, and where it is. */
  #drag;

  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const scroller = byId("timeline");
    scroller.hidden = view.data.duration === 0;
    const hasMemory = view.data.heaps.some(({ time }) => time.length > 0);
    /** Where the threads' tracks begin. */
    this.tracksTop = AXIS_HEIGHT + (hasMemory ? MEMORY_HEIGHT : 0);
    this.surface = new Surface(scroller, () => this.#paint());
    const { canvas } = this.surface;
    canvas.onpointerdown = (event) => {
      const { x, y } = this.surface.pointOf(event);
      if (event.button !== 0) return;
      if (x < TITLE_WIDTH) return this.#toggle(this.#trackAt(y));
      canvas.setPointerCapture(event.pointerId);
      this.#drag = [x, x];
    };
    canvas.onpointermove = (event) => {
      if (this.#drag) this.#drag[1] = this.surface.pointOf(event).x;
      if (this.#drag) this.#paint();
      showTooltip(event, this.#describe(event));
    };
    canvas.onpointercancel = () => (this.#drag = undefined);
    canvas.onpointerup = () => {
      const range = this.#dragged;
      if (!this.#drag) return;
      this.#drag = undefined;
      view.update({ range });
      this.#paint();
    };
    scroller.onkeydown = (event) => this.#press(event);
  }

  /** Indexes of threads, with their weights. */
  get #tracks() {
    const { data, state } = this.view;
    return this.view.memo("tracks", [state.metric], () =>
      data.threads
        .map(({ values }, index) => ({
          index,
          weight: values[state.metric].reduce((sum, value) => sum + value, 0),
        }))
        .sort((a, b) => b.weight - a.weight),
    );
  }

  /** The time that is in sight: all of it, or the surroundings of a range that is short. */
  get #span() {
    const { duration } = this.view.data;
    const [from, until] = this.view.state.range ?? [0, duration];
    const margin = 20 * (until - from) < duration ? 2 * (until - from) : duration;
    return [Math.max(from - margin, 0), Math.min(until + margin, duration)];
  }

  /** Pixels for each microsecond. */
  get #scale() {
    const [first, last] = this.#span;
    return Math.max(this.surface.width - TITLE_WIDTH, 1) / (last - first);
  }

  /** @param {number} x */
  #timeAt(x) {
    const [first, last] = this.#span;
    return Math.round(Math.min(first + Math.max((x - TITLE_WIDTH) / this.#scale, 0), last));
  }

  /** @returns {[number, number] | undefined} */
  get #dragged() {
    if (!this.#drag || Math.abs(this.#drag[0] - this.#drag[1]) < 3) return undefined;
    const [from, until] = this.#drag.map((x) => this.#timeAt(x)).sort((a, b) => a - b);
    return from < until ? [from, until] : undefined;
  }

  /**
   * @param {number} y
   * @returns {{index: number, weight: number} | undefined}
   */
  #trackAt(y) {
    return this.#tracks[Math.floor((y - this.tracksTop) / TRACK_HEIGHT)];
  }

  /** @param {{index: number} | undefined} track */
  #toggle(track) {
    const choice = track ? `t${track.index}` : "";
    this.view.update({ thread: choice === this.view.state.thread ? "" : choice });
  }

  /**
   * For each bar, the height of each category. A thread that is busy all the time fills its bars.
   * @param {Thread} thread
   */
  #measure(thread) {
    const { data, state, stacks } = this.view;
    const kinds = data.categories.length;
    const scale = this.#scale / BAR_WIDTH;
    const [first, last] = this.#span;
    const count = Math.ceil((last - first) * scale + 1);
    const bars = new Float64Array(count * kinds);
    const hasLabel = labelFilter(data, state.label);
    const isTime = data.metrics[state.metric].unit === "nanoseconds";
    const cpu = cpuTimesBeside(data, thread, state.metric);
    const waiting = data.categories.indexOf("waiting");
    thread.values[state.metric].forEach((value, row) => {
      if (!hasLabel[thread.labels[row] ?? 0]) return;
      const kind = cpu?.[row] === 0 ? waiting : (stacks.category[thread.stack[row]] ?? 0);
      const end = (thread.time[row] - first) * scale;
      if (!isTime) bars[Math.floor(end) * kinds + kind] += value;
      const start = isTime ? Math.max(end - (value / 1000) * scale, 0) : end;
      for (let bar = Math.floor(start); bar < Math.min(end, count) && isTime; bar++) {
        bars[bar * kinds + kind] += Math.min(bar + 1, end) - Math.max(bar, start);
      }
    });
    const full = isTime ? 1 : bars.reduce((most, value) => Math.max(most, value), 1);
    return bars.map((value) => (BAR_HEIGHT * value) / full);
  }

  /**
   * @param {number} index of a thread
   * @param {number} y
   */
  #paintTrack(index, y) {
    const { surface, view } = this;
    const { context } = surface;
    const thread = view.data.threads[index];
    const inputs = [view.state.metric, view.state.label, surface.width, ...this.#span];
    const bars = view.memo(`bars ${index}`, inputs, () => this.#measure(thread));
    const colors = view.data.categories.map((name) => surface.color(colorName(name)));
    context.globalAlpha = isChosen(thread, index, view.state.thread) ? 1 : 0.35;
    context.fillStyle = surface.color("text");
    surface.write(thread.title, 12, y + TRACK_HEIGHT / 2, TITLE_WIDTH - 20);
    for (let bar = 0; bar * colors.length < bars.length; bar++) {
      let available = BAR_HEIGHT;
      colors.forEach((color, kind) => {
        const height = Math.min(bars[bar * colors.length + kind], available);
        if (height <= 0) return;
        available -= height;
        context.fillStyle = color;
        context.fillRect(TITLE_WIDTH + bar * BAR_WIDTH, y + 2 + available, BAR_WIDTH, height);
      });
    }
    context.fillStyle = surface.color("accent");
    const scale = this.#scale;
    const [first, last] = this.#span;
    let painted = [0, 0];
    for (const [start, end] of thread.markers) {
      if (start > last || (end ?? start) < first) continue;
      const left = TITLE_WIDTH + Math.max(start - first, 0) * scale;
      const right = Math.max(TITLE_WIDTH + ((end ?? start) - first) * scale - 1, left + 2);
      if (left >= painted[0] && right < painted[1] + 1) continue;
      context.fillRect(left, y + BAR_HEIGHT + 3, right - left, 3);
      painted = [left, right];
    }
    context.globalAlpha = 1;
    context.fillStyle = surface.color("rule");
    context.fillRect(0, y + TRACK_HEIGHT - 1, surface.width, 0.5);
  }

  /** The live bytes at each pixel. */
  get #memory() {
    const { data, state } = this.view;
    const [first, last] = this.#span;
    const count = Math.ceil((last - first) * this.#scale);
    return this.view.memo("memory", [state.thread, count, first, last], () =>
      liveBytes(data, state.thread, first, 1 / this.#scale, count),
    );
  }

  #paintMemory() {
    const { surface } = this;
    const { context } = surface;
    const most = Math.max(...this.#memory);
    const bottom = this.tracksTop - 2;
    context.fillStyle = surface.color("text");
    surface.write("Live memory", 12, AXIS_HEIGHT + 14, TITLE_WIDTH - 20);
    context.fillStyle = surface.color("faint");
    surface.write(`up to ${amountText(most, "bytes")}`, 12, AXIS_HEIGHT + 30, TITLE_WIDTH - 20);
    context.fillStyle = surface.color("accent");
    context.globalAlpha = 0.5;
    this.#memory.forEach((bytes, x) => {
      context.fillRect(TITLE_WIDTH + x, bottom, 1, ((6 - MEMORY_HEIGHT) * bytes) / (most || 1));
    });
    context.globalAlpha = 1;
    context.fillStyle = surface.color("rule");
    context.fillRect(0, bottom + 1, surface.width, 0.5);
  }

  #paintAxis() {
    const { context, top, width } = this.surface;
    context.fillStyle = this.surface.color("page");
    context.fillRect(0, top, width, AXIS_HEIGHT);
    context.fillStyle = this.surface.color("faint");
    const least = Math.max(90 / this.#scale, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const [first, last] = this.#span;
    for (let time = Math.ceil(first / step) * step; time < last; time += step) {
      const x = TITLE_WIDTH + (time - first) * this.#scale;
      if (x > width - 40) break;
      context.fillRect(x, top + 4, 1, AXIS_HEIGHT - 6);
      context.fillText(momentText(time), x + 4, top + AXIS_HEIGHT / 2 + 1);
    }
  }

  render() {
    const { metric, thread, label, range } = this.view.state;
    const inputs = [metric, thread, label, String(range), this.view.theme];
    this.view.memo("timeline", inputs, () => this.#paint());
  }

  #paint() {
    const { surface } = this;
    if (surface.scroller.hidden) return;
    surface.resize(this.tracksTop + this.#tracks.length * TRACK_HEIGHT);
    const context = surface.begin();
    const first = Math.max(Math.floor((surface.top - this.tracksTop) / TRACK_HEIGHT), 0);
    this.#tracks.slice(first, surface.bottom / TRACK_HEIGHT + 1).forEach(({ index }, row) => {
      this.#paintTrack(index, this.tracksTop + (first + row) * TRACK_HEIGHT);
    });
    if (this.tracksTop > AXIS_HEIGHT) this.#paintMemory();
    this.#paintAxis();
    const range = this.#dragged ?? this.view.state.range;
    if (!range) return;
    const [left, right] = range.map((time) => TITLE_WIDTH + (time - this.#span[0]) * this.#scale);
    context.globalAlpha = 0.65;
    context.fillStyle = surface.color("page");
    context.fillRect(TITLE_WIDTH, 0, left - TITLE_WIDTH, surface.bottom);
    context.fillRect(right, 0, surface.width, surface.bottom);
    context.globalAlpha = 1;
    context.strokeStyle = surface.color("accent");
    context.strokeRect(left, -1, right - left, surface.bottom + 2);
  }

  /** @param {MouseEvent} event */
  #describe(event) {
    const range = this.#dragged;
    if (range) return [durationText(1000 * (range[1] - range[0]))];
    const { x, y } = this.surface.pointOf(event);
    const live =
      y >= AXIS_HEIGHT && y < this.tracksTop && this.#memory[Math.floor(x - TITLE_WIDTH)];
    if (typeof live === "number")
      return [momentText(this.#timeAt(x)), `${amountText(live, "bytes")} live`];
    const track = this.#trackAt(y);
    if (!track) return [];
    const { data } = this.view;
    const { title, process, markers } = data.threads[track.index];
    if (x < TITLE_WIDTH) {
      return [title, `in ${data.processes[process]}`, this.view.amount(track.weight)];
    }
    const [from, until] = [this.#timeAt(x - 2), this.#timeAt(x + 2)];
    const near = markers.filter(([start, end]) => start <= until && (end ?? start) >= from);
    const texts = near.slice(0, 6).map(([, , name, text]) => (text ? `${name}: ${text}` : name));
    return [momentText(this.#timeAt(x)), ...texts];
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { data, state } = this.view;
    const [from, until] = state.range ?? [0, data.duration];
    const step = Math.ceil((until - from) / 4);
    const back = Math.min(step, from);
    const ahead = Math.min(step, data.duration - until);
    /** @type {Record<string, [number, number]>} */
    const ranges = {
      ArrowLeft: [from - back, until - back],
      ArrowRight: [from + ahead, until + ahead],
      "+": until - from > 4 ? [from + step, until - step] : [from, until],
      "-": [Math.max(from - 2 * step, 0), Math.min(until + 2 * step, data.duration)],
    };
    const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey || !(move || event.key in ranges)) return;
    event.preventDefault();
    if (!move) return this.view.update({ range: ranges[event.key] });
    const row = this.#tracks.findIndex(({ index }) => state.thread === `t${index}`) + move;
    this.surface.scroller.scrollTop = this.tracksTop - AXIS_HEIGHT + (row - 1) * TRACK_HEIGHT;
    this.#toggle(this.#tracks[row]);
  }
}
