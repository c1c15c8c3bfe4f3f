import { amountOf } from "../parts/figures.js";
import { TITLE_WIDTH } from "./axis.js";
import { BAR_WIDTH, measureTrack } from "./bars.js";
import { TONES } from "./tones.js";
/** @import {View} from "../state/view.js" */
/** @import {Axis} from "./axis.js" */
/** @import {Surface} from "./surface.js" */
/** @import {Track} from "./tracks.js" */

export const TRACK_HEIGHT = 24;
/** The room for the arrow that folds a process. */
export const TRACK_INDENT = 20;
const BAR_HEIGHT = 17;
const AMOUNT_WIDTH = 66;

/**
 * @param {Surface} surface
 * @param {{bars: Float64Array, full: number}} measured
 * @param {number} y
 */
function paintBars(surface, { bars, full }, y) {
  const { context } = surface;
  const filled = new Float64Array(bars.length / TONES.length);
  // What stands out lies at the bottom, and waiting at the top.
  for (const name of new Set([
    "match",
    "accent",
    ...TONES.filter((it) => it !== "waiting"),
    "waiting",
  ])) {
    const tone = TONES.indexOf(name);
    context.fillStyle = surface.color(name);
    for (let bar = 0; bar < filled.length; bar++) {
      const weight = bars[bar * TONES.length + tone];
      if (weight <= 0) continue;
      // The least weight is still seen.
      const wanted = Math.max((BAR_HEIGHT * weight) / full, filled[bar] > 0 ? 0 : 0.7);
      const height = Math.min(wanted, BAR_HEIGHT - filled[bar]);
      filled[bar] += height;
      context.fillRect(
        TITLE_WIDTH + bar * BAR_WIDTH,
        y + BAR_HEIGHT - filled[bar],
        BAR_WIDTH,
        height,
      );
    }
  }
}

/**
 * @param {View} view
 * @param {Surface} surface
 * @param {Axis} axis
 * @param {Track} track
 * @param {number} y
 */
export function paintTrack(view, surface, axis, track, y) {
  const { selection, data, state } = view;
  const { context } = surface;
  const alpha = track.threads.some((index) => selection.hasThread(index)) ? 1 : 0.4;
  const middle = y + TRACK_HEIGHT / 2;
  if (track.choice === state.thread)
    surface.use("chosen").fillRect(0, y, TITLE_WIDTH, TRACK_HEIGHT);
  surface.use("faint", alpha);
  if (track.choice[0] === "p")
    context.fillText(track.kind === "folded" ? "\u25b8" : "\u25be", 8, middle);
  context.textAlign = "right";
  context.fillText(amountOf(view, track.weight), TITLE_WIDTH - 6, middle);
  context.textAlign = "left";
  surface.use("text", alpha);
  const left = TRACK_INDENT + (track.kind === "inner" ? 10 : 0);
  surface.write(track.title, left, middle, TITLE_WIDTH - AMOUNT_WIDTH - left);
  paintBars(surface, measureTrack(view, axis, track.threads), y + 2);

  surface.use("marker", alpha);
  for (const index of track.kind === "unfolded" ? [] : track.threads) {
    let painted = [0, 0];
    for (const [start, end] of selection.markersOf(data.threads[index], [axis.first, axis.last])) {
      const from = axis.xOf(start);
      const until = Math.max(axis.xOf(end ?? start) - 1, from + 2);
      if (from >= painted[0] && until < painted[1] + 1) continue;
      context.fillRect(from, y + BAR_HEIGHT + 3, until - from, 3);
      painted = [from, until];
    }
  }
  surface.use("rule").fillRect(0, y + TRACK_HEIGHT - 1, surface.width, 0.5);
}
