import { setTrail } from "../state/actions.js";
import { isOfWaitingThread } from "../state/waiters.js";
import { button, byId, element, refill } from "./dom.js";
import { amountOf } from "./figures.js";
import { nameWithin } from "./names.js";
import { momentText, spanText } from "./text.js";
/** @import {Step} from "../model/transforms.js" */
/** @import {State} from "../state/state.js" */
/** @import {View} from "../state/view.js" */

/**
 * @param {View} view
 * @param {Step} step
 */
function stepText(view, { kind, func }) {
  const name = nameWithin(view, func, 30);
  return {
    focus: `Focus on ${name}`,
    root: `Root at ${name}`,
    merge: `Merge ${name}`,
    drop: `Drop ${name}`,
    library: `Collapse ${view.data.functions.library[func]}`,
    recursion: `Collapse recursion of ${name}`,
    own: "Own code",
  }[kind];
}

/**
 * For a heap, it says what the range means.
 * @param {View} view
 * @param {number[]} range
 */
function rangeText({ data, state, selection }, range) {
  const { name } = data.metrics[state.metric];
  if (!/^(live|peak|alloc)-(bytes|objects)$/.test(name)) return spanText(range);
  if (!selection.isOfOneMoment) return `Allocated in the ${spanText(range)}`;
  return name === "peak-bytes"
    ? `The peak in the ${spanText(range)}`
    : `Live at ${momentText(range[1])}`;
}

/**
 * A chip for each filter and transform that is on, which a click takes away.
 * @param {View} view
 */
function chipsOf(view) {
  const { data, state, zoomed } = view;
  /** @type {(text: string, undo: () => void) => HTMLElement} */
  const chip = (text, undo) => button("chip active", text, `Take away: ${text}`, undo);
  /** @type {(id: string, text: string | false | undefined, undo: Partial<State>) => HTMLElement[]} */
  const filter = (id, text, undo) => {
    const chips = text ? [chip(text, () => view.update(undo))] : [];
    return chips.map((made) => Object.assign(made, { id }));
  };
  const owners = state.thread[0] === "p" ? data.processes : data.threads;
  const scope = isOfWaitingThread(state.label) ? "" : ", in any thread";
  const waiter =
    state.waiter >= 0 && `What ${nameWithin(view, state.waiter, 30)} waited for${scope}`;
  return [
    ...data.filters.map((text) =>
      Object.assign(element("span", "chip", text), { title: `The page was written with ${text}` }),
    ),
    ...filter("chosen-thread", owners[parseInt(state.thread.slice(1))]?.title, { thread: "" }),
    ...filter("range", state.range && rangeText(view, state.range), { range: undefined }),
    ...filter("chosen-label", state.label, { label: "" }),
    ...filter("idle", state.hideIdle && "Without waits for work", { hideIdle: false }),
    ...filter("waiter", waiter, { waiter: -1 }),
    ...state.trail.map((step) => {
      const others = state.trail.filter((other) => other !== step);
      return chip(stepText(view, step), () => setTrail(view, others));
    }),
    ...filter("zoom", zoomed.parent && view.nameOf(zoomed.func), { zoom: [] }),
  ];
}

/**
 * The bar that says what the figures are of.
 * @param {View} view
 */
export function renderTrail(view) {
  const { data, state, sides, zoomed } = view;
  if (!view.hasChanged("trail", [sides, zoomed, state.trail, state.fullNames])) return;
  const sums = sides.map(({ sum }) => amountOf(view, sum)).join(" to ");
  const chips = chipsOf(view);
  const isWhole = chips.every(({ id }) => id === "zoom");
  const { name } = data.metrics[state.metric];
  const hasSeveralPeaks = name === "peak-bytes" && state.thread === "" && data.processes.length > 1;
  const remark = hasSeveralPeaks ? ", each process at its own peak" : "";
  const total = `${isWhole ? "All" : "Filtered"} ${name}${remark}: ${sums}`;
  refill(byId("trail"), [element("output", isWhole ? "faint" : "filtered", total), ...chips]);
  byId("trail").scrollLeft = byId("trail").scrollWidth;
}
