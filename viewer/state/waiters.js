// The step from a wait to its cause. A row of the metric blocking has the stack of the thread that
// was waited for, and in its label "waiter" the names of the functions that waited.
import { metricNamed, Origin } from "../data/data.js";
import { labelValue } from "../model/selection.js";
/** @import {Thread} from "../data/data.js" */
/** @import {State} from "./state.js" */
/** @import {View} from "./view.js" */

const WAITING_THREAD = "waiting-thread";

/**
 * For each set of labels, the functions that it names as waiters, from the root down.
 * @param {View} view
 */
function waitersBySet(view) {
  const { data } = view;
  return view.memo("waiters", [], () => {
    const texts = data.labelSets.map((_, set) => labelValue(data, set, "waiter"));
    const funcs = new Map(texts.some(Boolean) ? data.functions.name.map((it, i) => [it, i]) : []);
    return texts.map((text) => text?.split(";").flatMap((name) => funcs.get(name) ?? []) ?? []);
  });
}

/**
 * Whether a function has ever waited for another thread.
 * @param {View} view
 * @param {number} func
 */
export function hasWaited(view, func) {
  return view.memo("have waited", [], () => new Set(waitersBySet(view).flat())).has(func);
}

/**
 * The function that a user would say has waited: the innermost of their own, or else of all.
 * @param {View} view
 * @param {number[]} funcs from the root down
 * @returns {number} -1 if there is none
 */
function innermostWaiter(view, funcs) {
  const own = funcs.filter((func) => view.data.functions.origin[func] === Origin.own);
  return own.at(-1) ?? funcs.at(-1) ?? -1;
}

/**
 * @param {View} view
 * @param {number} set of labels
 */
export function waiterInLabels(view, set) {
  return innermostWaiter(view, waitersBySet(view)[set]);
}

/**
 * The waiter of one of a thread's waits, or -1 if no such wait was for another thread.
 * @param {View} view
 * @param {Thread} thread
 * @param {number} row
 */
export function waiterOf(view, thread, row) {
  const { data, recorded } = view;
  const funcs = recorded.stacks.framesOf(thread.stack[row]).map((it) => data.frames.func[it]);
  // The label leaves out the kernel's functions.
  const isIgnored = (/** @type {number} */ func) =>
    !hasWaited(view, func) && data.functions.origin[func] !== Origin.own;
  const waiter = innermostWaiter(
    view,
    funcs.filter((func) => !isIgnored(func)),
  );
  const kind = labelValue(data, thread.labels[row] ?? 0, "wait");
  const isBlamed = waitersBySet(view).some(
    (waiters, set) => waiters.includes(waiter) && labelValue(data, set, "wait") === kind,
  );
  return isBlamed ? waiter : -1;
}

/**
 * The choice of a label that keeps only what one thread has waited for. It stays as it is where
 * no one thread is chosen, another label is, or the profile does not tell waiting threads apart.
 * @param {View} view
 * @param {string} choice as in `State.thread`
 */
export function labelOfWaitingThread({ data, state }, choice) {
  const thread = choice[0] === "t" ? data.threads[Number(choice.slice(1))] : undefined;
  const isTold = data.labelSets.some((_, set) => labelValue(data, set, WAITING_THREAD));
  const isFree = state.label === "" || state.label.startsWith("wait=");
  return thread && isTold && isFree ? `${WAITING_THREAD}=${thread.title}` : state.label;
}

/** @param {string} label */
export function isOfWaitingThread(label) {
  return label.startsWith(`${WAITING_THREAD}=`);
}

/**
 * Shows what other threads did while a function waited for them, as `--waiter` does.
 * @param {View} view
 * @param {number} waiter
 * @param {Partial<State>} [change] its `thread` is the one that waited, if not the chosen one
 */
export function showCause(view, waiter, change) {
  const metric = metricNamed(view.data, "blocking");
  // These were about the thread that waited, and would hide the one that it waited for.
  const trail = view.state.trail.filter(({ kind }) => kind !== "focus" && kind !== "root");
  const label = labelOfWaitingThread(view, change?.thread ?? view.state.thread);
  const reset = { thread: "", search: "", zoom: [], func: -1, graph: "flames" };
  view.update({ metric, waiter, trail, label, ...change, ...reset });
}
