import { Origin } from "../data/data.js";
import { byId, element } from "../parts/dom.js";
/** @import {View} from "../state/view.js" */

/** The colours of code, by their names in style/base.css. The first five are the categories. */
export const TONES = [
  "other",
  "native",
  "kernel",
  "jit",
  "waiting",
  "script",
  "native-library",
  "script-library",
  "match",
  "accent",
];

/**
 * For each frame, its row of TONES. Code that is not the user's is paler, unless all is so.
 * @param {View} view
 */
export function tonesOfFrames(view) {
  const { frames, functions } = view.data;
  return view.memo("tones", [], () => {
    const isOwn = (/** @type {number} */ frame) =>
      frames.category[frame] > 0 && functions.origin[frames.func[frame]] === Origin.own;
    const hasOwnCode = frames.func.some((_, frame) => isOwn(frame));
    return Uint8Array.from(frames.category, (category, frame) => {
      const tone = Math.min(category, TONES.indexOf("script"));
      const pale = hasOwnCode && !isOwn(frame) ? TONES.indexOf(`${TONES[tone]}-library`) : -1;
      return pale >= 0 ? pale : tone;
    });
  });
}

/**
 * Says what the colours mean.
 * @param {View} view
 */
export function fillLegend(view) {
  const { categories, frames, comparison } = view.data;
  /** @type {Map<string, string>} */
  const entries = new Map();
  if (comparison) entries.set("grew", "grew").set("shrank", "shrank").set("noise", "other");
  const tones = tonesOfFrames(view);
  // The first frame is the page's own.
  for (let frame = 1; frame < tones.length && !comparison; frame++) {
    const tone = TONES[tones[frame]];
    const category = categories[frames.category[frame]].replace("jit", "JIT");
    entries.set(tone.endsWith("-library") ? `${category} library` : category, tone);
  }
  const order = (/** @type {string} */ tone) => TONES.indexOf(tone.replace("-library", ""));
  for (const [name, tone] of [...entries].sort().sort((a, b) => order(a[1]) - order(b[1]))) {
    const swatch = element("i", "");
    swatch.style.background = `var(--${tone})`;
    byId("legend").append(element("li", "", swatch, name));
  }
}
