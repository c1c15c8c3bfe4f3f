// What the flame graph and the stack chart share: how a box looks, and what it says.
import { nameWithin } from "../parts/names.js";
import { TONES, tonesOfFrames } from "./tones.js";
/** @import {CallNode} from "../model/tree.js" */
/** @import {View} from "../state/view.js" */
/** @import {Surface} from "./surface.js" */

/**
 * @typedef {object} Look
 * @property {number} func -1 for the root
 * @property {number} frame
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {boolean} [isFaded]
 * @property {boolean} [hasCursor]
 * @property {{color: string, strength: number}} [tint] over grey, in place of its category's colour
 */

export const BOX_HEIGHT = 19;
const NARROWEST_LABEL = 28;
/** The mean width of a letter, in pixels. */
const LETTER_WIDTH = 6.5;

/** The callers that stay in sight above what a graph begins with. */
export const CALLERS_SHOWN = 3;
const LONGEST_TRUNK = 8;

/**
 * How many rows a graph is scrolled down at first. A long trunk says little, so it is passed.
 * @param {CallNode} root
 */
export function rowsOfTrunk({ trunkEnd }) {
  const isLong = trunkEnd.depth > LONGEST_TRUNK && trunkEnd.children.length > 0;
  return isLong ? trunkEnd.depth - CALLERS_SHOWN : 0;
}

/**
 * Whole pixels are sharper, and much quicker to fill.
 * @param {CanvasRenderingContext2D} context
 * @param {{x: number, y: number, width: number}} box
 */
export function fillBox(context, { x, y, width }) {
  const left = Math.round(x);
  const filled = Math.round(x + width) - left - (width > 3 ? 1 : 0);
  if (filled > 0) context.fillRect(left, y, filled, BOX_HEIGHT - 1);
}

/**
 * @param {View} view
 * @param {Surface} surface
 * @param {Look[]} boxes
 */
export function paintBoxes(view, surface, boxes) {
  const { context } = surface;
  const { matches } = view.found;
  const tones = tonesOfFrames(view);
  const colors = TONES.map((name) => surface.color(name));
  const match = TONES.indexOf("match");
  let lastTone = -1;
  for (const box of boxes) {
    const tone = matches?.[box.func] ? match : box.tint ? 0 : (tones[box.frame] ?? 0);
    if (tone !== lastTone) context.fillStyle = colors[(lastTone = tone)];
    // Each function has a shade of its own, so that neighbours differ.
    const shade = 1 - ((Math.imul(box.func, 0x9e3779b1) >>> 29) / 7) * 0.18;
    context.globalAlpha = box.isFaded ? 0.3 : shade;
    fillBox(context, box);
    if (!box.tint?.strength || tone === match) continue;
    fillBox(surface.use(box.tint.color, box.tint.strength * context.globalAlpha), box);
    lastTone = -1;
  }
  const [ink, text] = [surface.color("ink"), surface.color("text")];
  Object.assign(context, { globalAlpha: 1, strokeStyle: text });
  for (const { func, x, y, width, isFaded, hasCursor } of boxes) {
    if (func >= 0 && (hasCursor || (func === view.state.func && width > 3))) {
      context.lineWidth = hasCursor ? 2 : 1;
      const inset = context.lineWidth / 2;
      const inner = Math.max(Math.round(width) - 1 - 2 * inset, 1);
      context.strokeRect(Math.round(x) + inset, y + inset, inner, BOX_HEIGHT - 1 - 2 * inset);
    }
    if (width < NARROWEST_LABEL) continue;
    context.fillStyle = isFaded ? text : ink;
    const name = nameWithin(view, func, (width - 8) / LETTER_WIDTH);
    surface.write(name, x + 4, y + BOX_HEIGHT / 2, width - 8);
  }
}

/**
 * The lines of a tooltip about a frame, with `figures` after its name.
 * @param {View} view
 * @param {number} frame
 * @param {string[]} figures
 */
export function describeFrame(view, frame, figures) {
  const { frames, files, functions, categories } = view.data;
  const func = frames.func[frame];
  const place = frames.line[frame] ? `${files[frames.file[frame]].path}:${frames.line[frame]}` : "";
  const kind = frames.inlined[frame] ? "inlined" : categories[frames.category[frame]];
  const fullName = functions.name[func] !== view.nameOf(func) ? [functions.name[func]] : [];
  const origin = [kind, functions.library[func], place].filter(Boolean).join(", ");
  return [view.nameOf(func), ...figures, origin, ...fullName];
}
