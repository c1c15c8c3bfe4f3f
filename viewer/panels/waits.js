import { metricNamed } from "../data/data.js";
import { labelValue } from "../model/selection.js";
import { button, element } from "../parts/dom.js";
import { nameCells, shareCell } from "../parts/figures.js";
import { fixedList } from "../parts/list.js";
import { durationText } from "../parts/text.js";
import {
  isOfWaitingThread,
  labelOfWaitingThread,
  showCause,
  waiterInLabels,
} from "../state/waiters.js";
/** @import {State} from "../state/state.js" */
/** @import {View} from "../state/view.js" */

/**
 * Sums the chosen samples by what `keyOf` makes of their labels, the largest first.
 * @template Key
 * @param {View} view
 * @param {Partial<State>} change of the choice
 * @param {(set: number) => Key} keyOf
 */
function sumByLabels(view, change, keyOf) {
  /** @type {Map<Key, number>} */
  const sums = new Map();
  const weights = view.selectionWith({ waiter: -1, ...change }).weighLabels();
  weights.forEach((weight, set) => {
    if (weight > 0) sums.set(keyOf(set), (sums.get(keyOf(set)) ?? 0) + weight);
  });
  const whole = weights.reduce((sum, weight) => sum + weight, 0);
  return [...sums].sort((a, b) => b[1] - a[1]).map(([key, time]) => ({ key, time, whole }));
}

/** @param {{time: number, whole: number}} sum */
function timeCells({ time, whole }) {
  return [shareCell(time, whole), element("span", "number amount", durationText(time))];
}

/** @param {(string | HTMLElement)[]} texts */
function waitHeads(...texts) {
  const rest = texts.slice(1).map((text) => element("span", "", text));
  const figures = [element("span", "number share"), element("span", "number amount", "Time")];
  return [...figures, element("span", "wide", texts[0]), ...rest];
}

/**
 * A row narrows the whole view to its kind of wait, and back.
 * @param {View} view
 */
function kindsList(view) {
  const { data, state } = view;
  const metric = metricNamed(data, "wall");
  const label =
    state.label.startsWith("wait=") || isOfWaitingThread(state.label) ? "" : state.label;
  const kinds = sumByLabels(view, { metric, label }, (set) => labelValue(data, set, "wait") ?? "");
  const help = "Leave out sleeps, polls and other waits for work";
  const idle = button("switch", "Hide idle", help, () =>
    view.update({ hideIdle: !state.hideIdle }),
  );
  idle.ariaPressed = String(state.hideIdle);
  return fixedList(
    "Waits",
    waitHeads("Kind of wait", idle),
    kinds,
    (sum) => ({
      cells: [
        ...timeCells(sum),
        element("span", sum.key ? "wide" : "wide faint", sum.key || "(running)"),
      ],
      className: state.label === `wait=${sum.key}` ? "chosen" : "",
    }),
    ({ key }) => {
      const isChosen = key === "" || state.label === `wait=${key}`;
      view.update({ metric, label: isChosen ? label : `wait=${key}` });
    },
  );
}

/**
 * A row leads to what its function has waited for.
 * @param {View} view
 */
function waitersList(view) {
  // The rows of this metric belong to the threads and stacks that were waited for.
  const label = labelOfWaitingThread(view, view.state.thread);
  const change = { metric: metricNamed(view.data, "blocking"), thread: "", label };
  const scope = isOfWaitingThread(label) ? "this thread" : "any thread";
  const waiters = sumByLabels(view, change, (set) => waiterInLabels(view, set));
  return fixedList(
    "Waiters",
    waitHeads(`What waited for others, in ${scope}. Click for the cause.`),
    waiters.filter(({ key }) => key >= 0),
    (sum) => ({
      cells: [...timeCells(sum), nameCells(view, sum.key)[0]],
      className: view.state.waiter === sum.key ? "chosen" : "",
    }),
    ({ key }) => showCause(view, key),
  );
}

/** @param {View} view */
export function waitsPanel(view) {
  const { data } = view;
  const hasWaits = metricNamed(data, "blocking") >= 0 && metricNamed(data, "wall") >= 0;
  return hasWaits ? [kindsList(view), waitersList(view)] : [];
}
