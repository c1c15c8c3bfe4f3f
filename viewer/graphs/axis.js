// What the timeline and the stack chart share: time from left to right, and choosing a range of it.
import { runKey, showTooltip } from "../parts/dom.js";
import { durationText, momentText } from "../parts/text.js";
/** @import {View} from "../state/view.js" */
/** @import {Surface} from "./surface.js" */

export const AXIS_HEIGHT = 18;
/** The titles on the left have this much room, in both graphs, so that their times line up. */
export const TITLE_WIDTH = 230;
const SHORTEST_DRAG = 3;

/** Places a span of time on a surface. */
export class Axis {
  /**
   * @param {number[]} span
   * @param {number} surfaceWidth
   */
  constructor([first, last], surfaceWidth) {
    this.first = first;
    this.last = last;
    this.pixels = Math.max(surfaceWidth - TITLE_WIDTH, 1);
    /** Pixels for each microsecond. */
    this.scale = this.pixels / (last - first);
  }

  /** @param {number} time */
  xOf(time) {
    return TITLE_WIDTH + Math.min(Math.max((time - this.first) * this.scale, 0), this.pixels);
  }

  /** @param {number} x */
  timeAt(x) {
    return Math.min(this.first + Math.max((x - TITLE_WIDTH) / this.scale, 0), this.last);
  }

  /** @param {Surface} surface */
  paint(surface) {
    const { top, width } = surface;
    surface.use("page").fillRect(0, top, width, AXIS_HEIGHT);
    const context = surface.use("faint");
    const least = Math.max(100 / this.scale, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let time = Math.ceil(this.first / step) * step; time < this.last; time += step) {
      const x = this.xOf(time);
      if (x > width - 40) break;
      context.fillRect(x, top + 4, 1, AXIS_HEIGHT - 6);
      context.fillText(momentText(time), x + 4, top + AXIS_HEIGHT / 2 + 1);
    }
  }

  /**
   * Fades all that is outside a range.
   * @param {Surface} surface
   * @param {number[]} range
   */
  paintRange(surface, range) {
    const [left, right] = range.map((time) => this.xOf(time));
    const context = surface.use("page", 0.65);
    context.fillRect(TITLE_WIDTH, 0, left - TITLE_WIDTH, surface.bottom);
    context.fillRect(right, 0, surface.width, surface.bottom);
    Object.assign(context, { globalAlpha: 1, lineWidth: 1, strokeStyle: surface.color("accent") });
    context.strokeRect(left, -1, right - left, surface.bottom + 2);
  }
}

/**
 * @typedef {object} TimeGraph
 * @property {View} view
 * @property {Surface} surface
 * @property {Axis} axis
 * @property {() => void} paint
 * @property {(range: [number, number], y: number) => void} choose after a drag that began at `y`
 * @property {(x: number, y: number, clicks: number) => void} click
 * @property {(x: number, y: number) => string[]} describe the lines of a tooltip
 */

/** Lets the pointer and the keys choose a range in a graph. */
export class RangeChooser {
  /** @type {[number, number] | undefined} Where a drag began, and where it is. */
  #drag;

  /** @param {TimeGraph} graph */
  constructor(graph) {
    this.graph = graph;
    const { surface } = graph;
    const { canvas, scroller } = surface;
    let wasDragged = false;
    let firstY = 0;
    canvas.onpointerdown = (event) => {
      const { x, y } = surface.pointOf(event);
      firstY = y;
      wasDragged = false;
      if (event.button !== 0 || x < TITLE_WIDTH) return;
      canvas.setPointerCapture(event.pointerId);
      this.#drag = [x, x];
    };
    canvas.onpointermove = (event) => {
      const { x, y } = surface.pointOf(event);
      if (this.#drag) this.#drag[1] = x;
      if (this.#drag) graph.paint();
      const range = this.dragged;
      showTooltip(
        event,
        range ? [durationText(1000 * (range[1] - range[0]))] : graph.describe(x, y),
      );
    };
    canvas.onpointercancel = () => (this.#drag = undefined);
    canvas.onpointerup = () => {
      const range = this.dragged;
      this.#drag = undefined;
      wasDragged = Boolean(range);
      if (range) graph.choose(range, firstY);
    };
    canvas.onclick = (event) => {
      const { x, y } = surface.pointOf(event);
      if (!wasDragged) graph.click(x, y, event.detail);
    };
    scroller.addEventListener("keydown", (event) =>
      runKey(event, {
        ArrowLeft: () => this.#shift(-1 / 4, -1 / 4),
        ArrowRight: () => this.#shift(1 / 4, 1 / 4),
        "+": () => this.#shift(1 / 4, -1 / 4),
        "-": () => this.#shift(-1 / 2, 1 / 2),
      }),
    );
  }

  /** @returns {[number, number] | undefined} */
  get dragged() {
    if (!this.#drag || Math.abs(this.#drag[0] - this.#drag[1]) < SHORTEST_DRAG) return undefined;
    const times = this.#drag.map((x) => Math.round(this.graph.axis.timeAt(x)));
    const [from, until] = times.sort((a, b) => a - b);
    return from < until ? [from, until] : undefined;
  }

  /**
   * Moves each end of the range by a part of its length, within the recording.
   * @param {number} startBy
   * @param {number} endBy
   */
  #shift(startBy, endBy) {
    const { view } = this.graph;
    const { duration } = view.data;
    const [from, until] = view.state.range ?? [0, duration];
    const length = Math.min(Math.ceil((until - from) * (1 + endBy - startBy)), duration);
    const start = Math.max(
      Math.min(Math.round(from + startBy * (until - from)), duration - length),
      0,
    );
    view.update({ range: length < duration ? [start, start + length] : undefined });
  }
}
