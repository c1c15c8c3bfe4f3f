// What the buttons, the menu and the keys do.
import { Origin } from "../data/data.js";
import { Costs } from "../model/costs.js";
import { listedFunctions } from "./ranking.js";
import { formatTrail } from "./state.js";
import { hasWaited, showCause } from "./waiters.js";
/** @import {Step, StepKind} from "../model/transforms.js" */
/** @import {View} from "./view.js" */

/**
 * @typedef {object} Action Something to do with one function.
 * @property {string} key
 * @property {string} name for a button
 * @property {string} help
 * @property {(view: View, func: number) => boolean} isPossible
 * @property {(view: View, func: number) => void} run
 */

/** A match that is narrower than this part of the graph is zoomed to. */
const NARROWEST_MATCH = 0.03;

/**
 * @param {View} view
 * @param {Step[]} trail
 */
export function setTrail(view, trail) {
  view.update({ trail, zoom: [] });
}

/** @param {View} view */
export function toggleOwnCode(view) {
  const { trail } = view.state;
  const others = trail.filter(({ kind }) => kind !== "own");
  setTrail(view, others.length < trail.length ? others : [...trail, { kind: "own", func: 0 }]);
}

/**
 * Chooses the next function that the table lists, and brings one of its boxes into sight.
 * @param {View} view
 * @param {number} direction 1 or -1, or 0 for the chosen one itself
 */
export function goToMatch(view, direction) {
  const listed = listedFunctions(view);
  const place = listed.indexOf(view.state.func);
  const isThere = place >= 0 && view.cursor.func === view.state.func;
  const func = listed.at((isThere ? place + direction : Math.max(place, 0)) % listed.length);
  if (func === undefined) return;
  const costs = new Costs(view.stacks, view.weights.byStack, view.stacks.chainsOf(func));
  const node = view.root.find(func, costs);
  if (!node) return;
  const around = node.lineage.find(({ weight }) => node.weight >= NARROWEST_MATCH * weight);
  const zoom = view.state.graph === "flames" ? (around ?? node).path : [];
  view.update({ func, zoom }, { cursor: node.path });
}

/**
 * @param {StepKind} kind
 * @param {string} key
 * @param {string} name
 * @param {string} help
 * @returns {Action}
 */
function transformAction(kind, key, name, help) {
  return {
    key,
    name,
    help,
    isPossible: ({ data: { functions }, state }, func) =>
      (kind !== "library" || functions.library[func] !== "") &&
      (kind !== "merge" || functions.origin[func] !== Origin.cut) &&
      formatTrail(state.trail.slice(-1)) !== formatTrail([{ kind, func }]),
    run: (view, func) => setTrail(view, [...view.state.trail, { kind, func }]),
  };
}

/** @type {Action[]} */
export const ACTIONS = [
  transformAction("focus", "f", "Focus", "Keep only the samples that pass through it"),
  transformAction("root", "r", "Root", "Focus on it, and start each stack there"),
  transformAction("merge", "m", "Merge", "Give its time to its callers"),
  transformAction("drop", "d", "Drop", "Leave out the samples that pass through it"),
  transformAction("library", "l", "Library", "Collapse its library into the calls that enter it"),
  transformAction("recursion", "c", "Recursion", "Collapse its recursion, direct or not"),
  {
    key: "w",
    name: "Cause",
    help: "Show what it has waited for",
    isPossible: (view, func) => hasWaited(view, func),
    run: (view, func) => showCause(view, func),
  },
];
