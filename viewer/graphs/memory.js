import { metricNamed } from "../data/data.js";
import { amountText } from "../parts/text.js";
import { AXIS_HEIGHT, TITLE_WIDTH } from "./axis.js";
import { TRACK_INDENT } from "./track_painter.js";
/** @import {View} from "../state/view.js" */
/** @import {Axis} from "./axis.js" */
/** @import {Surface} from "./surface.js" */

export const MEMORY_HEIGHT = 44;

/** The bytes that the chosen processes held together, over time. */
export class MemoryTrack {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
  }

  /** Each change of a chosen process's heap, as its time and its bytes, in time order. */
  get #changes() {
    const { data, selection, state } = this.view;
    return this.view.memo("memory changes", [state.thread], () => {
      const chosen = data.threads.filter((_, index) => selection.hasThread(index));
      return [...new Set(chosen.map(({ process }) => data.processes[process]))]
        .flatMap(({ time, bytes, end }) => {
          const changes = Array.from(time, (at, row) => [at, bytes[row] - (bytes[row - 1] ?? 0)]);
          if (end === null) return changes;
          return [...changes, [Math.max(end, time.at(-1) ?? 0), -(bytes.at(-1) ?? 0)]];
        })
        .sort((a, b) => a[0] - b[0]);
    });
  }

  /**
   * The most that was live in each pixel.
   * @param {Axis} axis
   */
  #heights(axis) {
    const changes = this.#changes;
    return this.view.memo("memory", [changes, axis], () => {
      let next = 0;
      let live = 0;
      while (changes[next]?.[0] < axis.first) live += changes[next++][1];
      return Float64Array.from({ length: axis.pixels }, (_, pixel) => {
        let most = live;
        while (changes[next]?.[0] < axis.timeAt(TITLE_WIDTH + pixel + 1)) {
          live += changes[next++][1];
          most = Math.max(most, live);
        }
        return most;
      });
    });
  }

  /**
   * @param {Surface} surface
   * @param {Axis} axis
   */
  paint(surface, axis) {
    const heights = this.#heights(axis);
    const most = Math.max(...heights);
    const bottom = AXIS_HEIGHT + MEMORY_HEIGHT - 2;
    surface.use("text").fillText("Live memory", TRACK_INDENT, AXIS_HEIGHT + 14);
    const note = `up to ${amountText(most, "bytes")} at one time`;
    surface.use("faint").fillText(note, TRACK_INDENT, AXIS_HEIGHT + 30);
    const context = surface.use("accent", 0.5);
    heights.forEach((bytes, x) => {
      context.fillRect(TITLE_WIDTH + x, bottom, 1, ((6 - MEMORY_HEIGHT) * bytes) / (most || 1));
    });
    surface.use("rule").fillRect(0, bottom + 1, surface.width, 0.5);
  }

  /**
   * @param {Axis} axis
   * @param {number} x
   */
  describe(axis, x) {
    const live = amountText(this.#heights(axis)[Math.floor(x - TITLE_WIDTH)] ?? 0, "bytes");
    const hint = this.view.data.hasTimesOfFrees
      ? "Click for what was live then, or drag over a hump for what made it."
      : "This profile does not say when blocks were freed. Record it again to see what was live.";
    return [`${live} live`, hint];
  }

  /**
   * Shows what was live at a moment, which is the end of a range.
   * @param {number} time
   */
  showMoment(time) {
    const { data, state } = this.view;
    if (!data.hasTimesOfFrees || time === 0) return;
    const isLive = data.metrics[state.metric].name.startsWith("live-");
    this.view.update({
      range: [0, time],
      metric: isLive ? state.metric : metricNamed(data, "live-bytes"),
    });
  }

  /**
   * The end of a drag over a hump lies beyond it, so this shows what was live at its top.
   * @param {[number, number]} range
   */
  showPeak(range) {
    const { data, state } = this.view;
    const isLive = data.hasTimesOfFrees && state.metric === metricNamed(data, "live-bytes");
    this.view.update({ range, metric: isLive ? metricNamed(data, "peak-bytes") : state.metric });
  }
}
