// Steps that change the stacks, or leave some out. Each works on what the one before has left.
import { Origin } from "../data/data.js";
import { collapseRecursion } from "./recursion.js";
/** @import {Data} from "../data/data.js" */
/** @import {Stacks} from "./stacks.js" */

/**
 * @typedef {"focus" | "root" | "merge" | "drop" | "library" | "recursion" | "own"} StepKind
 * @typedef {{kind: StepKind, func: number}} Step "own" ignores its function
 *
 * @typedef {object} Shape
 * @property {Stacks} stacks
 * @property {Uint8Array} [kept] for each stack that a sample names, whether it still counts
 */

/** What becomes of a frame. Of a run of frames that are `hiddenInRun`, the first stays. */
const Fate = { shown: 0, hidden: 1, hiddenInRun: 2 };

/**
 * Takes frames out of every stack, so that their time goes to their callers.
 * @param {Data} data
 * @param {Stacks} stacks
 * @param {(func: number) => number} fateOf
 * @param {Uint8Array} [only] the chains that can have such a frame
 */
function hideFrames(data, stacks, fateOf, only) {
  const { origin } = data.functions;
  const { shown, hiddenInRun } = Fate;
  const { marks: fates, wanted } = stacks.markFrames((func) =>
    origin[func] === Origin.cut ? shown : fateOf(func),
  );
  const { count, start, parent, bits, nodes: oldNodes } = stacks;
  const nodes = oldNodes.slice();
  const stop = stacks.stop.slice();
  const lastFates = new Uint8Array(count);
  for (let chain = 0; chain < count; chain++) {
    if (only ? !only[chain] : (bits[chain] & wanted) === 0) continue;
    let previous = parent[chain] >= 0 ? lastFates[parent[chain]] : shown;
    let next = start[chain];
    for (let node = next, last = stop[chain]; node < last; node++) {
      const frame = oldNodes[node];
      const fate = fates[frame];
      if (fate === shown || (fate === hiddenInRun && previous !== fate)) nodes[next++] = frame;
      previous = fate;
    }
    lastFates[chain] = previous;
    stop[chain] = next;
  }
  return stacks.withNodes(nodes, start, stop);
}

/**
 * Keeps the samples whose chains have the mark `wanted`.
 * @param {Shape} shape
 * @param {Uint8Array} marks
 * @param {number} wanted
 * @returns {Shape}
 */
function keepChains({ stacks, kept: before }, marks, wanted) {
  const { home } = stacks;
  const kept = new Uint8Array(home.length);
  for (let stack = 0; stack < home.length; stack++) {
    if (marks[home[stack]] === wanted) kept[stack] = before ? before[stack] : 1;
  }
  return { stacks, kept };
}

/**
 * Cuts off all that is above the outermost call of a function.
 * @param {Stacks} stacks
 * @param {number} func
 * @param {Uint8Array} passes the chains whose stacks pass through it
 */
function startAt(stacks, func, passes) {
  const { count, nodes, stop, parent, funcOfFrame } = stacks;
  const start = stacks.start.slice();
  for (let chain = 0; chain < count; chain++) {
    if (!passes[chain]) start[chain] = stop[chain];
    else if (parent[chain] < 0 || !passes[parent[chain]]) {
      while (start[chain] < stop[chain] && funcOfFrame[nodes[start[chain]]] !== func)
        start[chain]++;
    }
  }
  return stacks.withNodes(nodes, start, stop);
}

/**
 * "focus" is `sonde report --focus`, and "merge" is its `--hide`.
 * @param {Data} data
 * @param {Shape} shape
 * @param {Step} step
 * @returns {Shape}
 */
export function applyStep(data, shape, { kind, func }) {
  const { stacks, kept } = shape;
  const { origin, library } = data.functions;
  /** @type {(fate: number, isMeant: (other: number) => boolean, only?: Uint8Array) => Shape} */
  const hide = (fate, isMeant, only) => ({
    stacks: hideFrames(data, stacks, (other) => (isMeant(other) ? fate : Fate.shown), only),
    kept,
  });
  if (kind === "merge") return hide(Fate.hidden, (other) => other === func, stacks.chainsOf(func));
  if (kind === "own") return hide(Fate.hidden, (other) => origin[other] === Origin.foreign);
  if (kind === "library") return hide(Fate.hiddenInRun, (it) => library[it] === library[func]);
  if (kind === "recursion") return { stacks: collapseRecursion(stacks, func), kept };
  const passes = stacks.chainsOf(func);
  const narrowed = keepChains(shape, passes, kind === "drop" ? 0 : 1);
  return kind === "root" ? { ...narrowed, stacks: startAt(stacks, func, passes) } : narrowed;
}
