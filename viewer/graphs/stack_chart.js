import { CallNode } from "../model/tree.js";
import { byId, runKey } from "../parts/dom.js";
import { amountOf } from "../parts/figures.js";
import { showMenu } from "../parts/menu.js";
import { markerText, momentText, spanText } from "../parts/text.js";
import { showCause, waiterOf } from "../state/waiters.js";
import { Axis, AXIS_HEIGHT, RangeChooser, TITLE_WIDTH } from "./axis.js";
import { BOX_HEIGHT, describeFrame, fillBox, paintBoxes, rowsOfTrunk } from "./boxes.js";
import { layOutCalls, layOutMarkers, layOutWaits } from "./chart_layout.js";
import { Surface } from "./surface.js";
import { TRACK_INDENT } from "./track_painter.js";
/** @import {View} from "../state/view.js" */
/** @import {CallSpan, MarkerSpan, Span, WaitSpan} from "./chart_layout.js" */

/**
 * @param {Span} span
 * @returns {[number, number]}
 */
function rangeOf({ from, until }) {
  return [Math.floor(from), Math.ceil(until) + 1];
}

/** One thread's stacks over time, under its markers and its waits. Those stay while it scrolls. */
export class StackChart {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const scroller = byId("chart");
    this.surface = new Surface(scroller, () => this.paint());
    this.chooser = new RangeChooser(this);
    view.history.scrollers.set("chart", this.surface);
    scroller.oncontextmenu = (event) => {
      const { x, y } = this.surface.pointOf(event);
      const span = this.#spanAt(x, y);
      showMenu(view, event, span && "func" in span ? span.func : -1);
    };
    scroller.onkeydown = (event) =>
      runKey(event, { "[": () => this.#changeThread(-1), "]": () => this.#changeThread(1) });
  }

  get axis() {
    const span = this.view.state.range ?? [0, this.view.data.duration];
    const { width } = this.surface;
    return this.view.memo("chart axis", [...span, width], () => new Axis(span, width));
  }

  /** All threads, the heaviest first. */
  get #ranked() {
    const { byThread } = this.view.weights;
    return [...byThread.keys()].sort((a, b) => byThread[b] - byThread[a]);
  }

  /** It is of the heaviest among the chosen threads. */
  get #layout() {
    const { view, axis } = this;
    return view.memo("chart", [view.costs, axis], () => {
      const index = this.#ranked.find((other) => view.selection.hasThread(other)) ?? -1;
      const thread = view.data.threads[index];
      if (!thread) return { index, lanes: [], calls: [] };
      const waits = layOutWaits(view, thread, axis);
      /** @type {(MarkerSpan | WaitSpan)[][]} */
      const lanes = [...layOutMarkers(view, thread, axis), ...(waits.length > 0 ? [waits] : [])];
      return { index, thread, lanes, calls: layOutCalls(view, thread, axis) };
    });
  }

  get #upright() {
    const { view } = this;
    return view.memo("upright", [view.costs], () => new CallNode(view.costs, false));
  }

  get #callsTop() {
    return AXIS_HEIGHT + this.#layout.lanes.length * BOX_HEIGHT + 3;
  }

  /** @param {number} step */
  #changeThread(step) {
    const ranked = this.#ranked;
    const next = ranked.at((ranked.indexOf(this.#layout.index) + step) % ranked.length);
    if (next !== undefined) this.view.update({ thread: `t${next}` });
  }

  render() {
    const { view } = this;
    if (view.state.graph !== "chart") return;
    if (view.hasChanged("chart start", [view.state.trail, view.state.thread])) {
      this.surface.moveTo(rowsOfTrunk(this.#upright) * BOX_HEIGHT);
    }
    this.paint();
  }

  /**
   * @param {Span} span
   * @param {number} y
   */
  #boxOf({ from, until }, y) {
    const x = this.axis.xOf(from);
    return { x, y, width: Math.max(this.axis.xOf(until) - x, 1) };
  }

  paint() {
    const { view, surface } = this;
    const { thread, calls } = this.#layout;
    const top = this.#callsTop;
    surface.resize(Math.max(top + calls.length * BOX_HEIGHT, surface.scroller.clientHeight));
    surface.begin();
    const first = Math.floor(surface.top / BOX_HEIGHT);
    const looks = calls
      .slice(first, surface.bottom / BOX_HEIGHT)
      .flatMap((spans, row) =>
        spans.map((span) => ({ ...span, ...this.#boxOf(span, top + (first + row) * BOX_HEIGHT) })),
      );
    paintBoxes(view, surface, looks);
    surface.use("page").fillRect(0, surface.top, surface.width, top);
    this.#paintLanes();
    surface.use("text");
    const titleY = surface.top + top + BOX_HEIGHT / 2;
    surface.write(thread?.title ?? "", TRACK_INDENT, titleY, TITLE_WIDTH - TRACK_INDENT - 6);
    if (view.data.threads.length > 1) {
      surface
        .use("faint")
        .fillText("[ and ] show other threads", TRACK_INDENT, titleY + BOX_HEIGHT);
    }
    this.axis.paint(surface);
    if (this.chooser.dragged) this.axis.paintRange(surface, this.chooser.dragged);
  }

  #paintLanes() {
    const { surface } = this;
    this.#layout.lanes.forEach((spans, lane) => {
      const y = surface.top + AXIS_HEIGHT + lane * BOX_HEIGHT;
      const isWaits = "kind" in spans[0];
      const title = isWaits ? "Waits" : lane === 0 ? "Markers" : "";
      surface.use("faint").fillText(title, TRACK_INDENT, y + BOX_HEIGHT / 2);
      const context = surface.use(isWaits ? "waiting" : "marker");
      for (const span of spans) fillBox(context, this.#boxOf(span, y));
      surface.use("ink");
      for (const span of spans) {
        const { x, width } = this.#boxOf(span, y);
        const text = "kind" in span ? span.kind : markerText(span.marker);
        if (width > 24) surface.write(text, x + 4, y + BOX_HEIGHT / 2, width - 8);
      }
    });
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {CallSpan | MarkerSpan | WaitSpan | undefined}
   */
  #spanAt(x, y) {
    const { lanes, calls } = this.#layout;
    const inSight = y - this.surface.top;
    const spans =
      inSight < this.#callsTop
        ? lanes[Math.floor((inSight - AXIS_HEIGHT) / BOX_HEIGHT)]
        : calls[Math.floor((y - this.#callsTop) / BOX_HEIGHT)];
    const time = this.axis.timeAt(x);
    return x < TITLE_WIDTH ? undefined : spans?.find((it) => it.from <= time && time < it.until);
  }

  /**
   * @param {CallSpan} span
   * @returns {number[]}
   */
  #pathOf(span) {
    const path = [];
    for (let /** @type {CallSpan | undefined} */ at = span; at; at = at.caller) path.push(at.func);
    return path.reverse();
  }

  /**
   * A box may be drawn from only some of its samples, so its weight is summed anew from all.
   * @param {CallSpan} span
   */
  #weigh(span) {
    const { view } = this;
    return view.memo("chart box", [span], () => {
      const path = this.#pathOf(span);
      const node = this.#upright.follow(path);
      if (node.depth < path.length) return 0;
      const marks = node.markChains();
      // A sample has the time of its end.
      const [from, until] = [span.from + 1e-3, span.until + 1e-3];
      const range = [Math.max(from, this.axis.first), Math.min(until, this.axis.last)];
      const thread = view.data.threads[this.#layout.index];
      const sums = new Float64Array(view.stacks.home.length);
      view.selection.add(thread, thread.stack, sums, range);
      return sums.reduce((sum, weight, stack) => sum + weight * marks[view.stacks.home[stack]], 0);
    });
  }

  /** @param {WaitSpan} wait */
  #waiterOf({ row }) {
    return waiterOf(this.view, this.view.data.threads[this.#layout.index], row);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { view } = this;
    const span = this.#spanAt(x, y);
    if (!span) return [];
    if ("marker" in span) {
      const [start, end] = span.marker;
      return [markerText(span.marker), end === null ? momentText(start) : spanText([start, end])];
    }
    const when = spanText([span.from, span.until]);
    if ("func" in span) {
      const weight = `${amountOf(view, this.#weigh(span))} of ${view.data.metrics[view.state.metric].name}`;
      return describeFrame(view, span.frame, [weight, `in the ${when}`]);
    }
    const waiter = this.#waiterOf(span);
    const hint = `In ${view.nameOf(waiter)}. Click to see what it waited for.`;
    return [`Waiting: ${span.kind}`, when, ...(waiter >= 0 ? [hint] : [])];
  }

  /** @param {[number, number]} range */
  choose(range) {
    this.view.update({ range });
  }

  /**
   * A click chooses a call's function, or a marker's time, or goes to the cause of a wait.
   * A double click on a call chooses its time.
   * @param {number} x
   * @param {number} y
   * @param {number} clicks
   */
  click(x, y, clicks) {
    const { view } = this;
    const span = this.#spanAt(x, y);
    if (!span || (clicks > 1 && !("func" in span))) return;
    const waiter = "kind" in span ? this.#waiterOf(span) : -1;
    if (waiter >= 0)
      showCause(view, waiter, { range: rangeOf(span), thread: `t${this.#layout.index}` });
    else if (!("func" in span) || clicks > 1) view.update({ range: rangeOf(span) });
    else view.update({ func: span.func }, { cursor: view.state.invert ? [] : this.#pathOf(span) });
  }
}
