import { byId, runKey } from "../parts/dom.js";
import { amountOf } from "../parts/figures.js";
import { counted, markerText, momentText } from "../parts/text.js";
import { Axis, AXIS_HEIGHT, RangeChooser, TITLE_WIDTH } from "./axis.js";
import { MEMORY_HEIGHT, MemoryTrack } from "./memory.js";
import { Surface } from "./surface.js";
import { paintTrack, TRACK_HEIGHT, TRACK_INDENT } from "./track_painter.js";
import { listTracks } from "./tracks.js";
/** @import {View} from "../state/view.js" */
/** @import {Track} from "./tracks.js" */

/** A range that is shorter than this part of the recording is magnified. */
const SHORT_RANGE = 1 / 20;

/** Live memory, and then a track for each process and thread. */
export class Timeline {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const scroller = byId("timeline");
    scroller.hidden = view.data.duration === 0;
    const hasMemory = view.data.processes.some(({ time }) => time.length > 0);
    this.memory = hasMemory ? new MemoryTrack(view) : undefined;
    /** Where the threads' tracks begin. */
    this.tracksTop = AXIS_HEIGHT + (hasMemory ? MEMORY_HEIGHT : 0);
    this.surface = new Surface(scroller, () => this.paint());
    this.chooser = new RangeChooser(this);
    view.history.scrollers.set("timeline", this.surface);
    scroller.onkeydown = (event) => this.#press(event);
  }

  get #tracks() {
    const { view } = this;
    return view.memo("tracks", [view.weights, view.state.folds], () => listTracks(view));
  }

  /** It shows all the time, or the surroundings of a range that is short. */
  get axis() {
    const { duration } = this.view.data;
    const [from, until] = this.view.state.range ?? [0, duration];
    const margin = until - from < SHORT_RANGE * duration ? 2 * (until - from) : duration;
    const span = [Math.max(from - margin, 0), Math.min(until + margin, duration)];
    const { width } = this.surface;
    return this.view.memo("timeline axis", [...span, width], () => new Axis(span, width));
  }

  /**
   * @param {number} y
   * @returns {Track | undefined}
   */
  #trackAt(y) {
    if (y < this.surface.top + AXIS_HEIGHT) return undefined;
    return this.#tracks[Math.floor((y - this.tracksTop) / TRACK_HEIGHT)];
  }

  /** @param {number} y */
  #memoryAt(y) {
    return y >= this.surface.top + AXIS_HEIGHT && y < this.tracksTop ? this.memory : undefined;
  }

  get #chosenRow() {
    const { thread } = this.view.state;
    return this.#tracks.findIndex(({ choice, process }) =>
      [choice, `p${process}`].includes(thread),
    );
  }

  render() {
    const { view, surface } = this;
    const { state } = view;
    if (surface.scroller.hidden) return;
    if (view.hasChanged("timeline choice", [state.thread, this.#chosenRow]) && state.thread) {
      const y = this.tracksTop + this.#chosenRow * TRACK_HEIGHT;
      this.#resize();
      surface.reveal(y - AXIS_HEIGHT, y + TRACK_HEIGHT);
    }
    const inputs = [this.#tracks, view.stacks, view.matched, state.func, view.theme];
    if (view.hasChanged("timeline", inputs)) this.paint();
  }

  #resize() {
    this.surface.resize(this.tracksTop + this.#tracks.length * TRACK_HEIGHT);
  }

  paint() {
    const { view, surface } = this;
    this.#resize();
    surface.begin();
    const { axis } = this;
    const first = Math.max(Math.floor((surface.top - this.tracksTop) / TRACK_HEIGHT), 0);
    this.#tracks.slice(first, surface.bottom / TRACK_HEIGHT + 1).forEach((track, row) => {
      paintTrack(view, surface, axis, track, this.tracksTop + (first + row) * TRACK_HEIGHT);
    });
    this.memory?.paint(surface, axis);
    axis.paint(surface);
    const range = this.chooser.dragged ?? view.state.range;
    if (range) axis.paintRange(surface, range);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  click(x, y) {
    const { view } = this;
    const track = this.#trackAt(y);
    const memory = this.#memoryAt(y);
    if (x >= TITLE_WIDTH && memory) memory.showMoment(Math.ceil(this.axis.timeAt(x)));
    else if (x >= TITLE_WIDTH) view.update({ range: undefined });
    else if (track && x < TRACK_INDENT && track.choice[0] === "p") this.#fold(track);
    else if (track) view.update({ thread: track.choice === view.state.thread ? "" : track.choice });
  }

  /**
   * @param {[number, number]} range
   * @param {number} y
   */
  choose(range, y) {
    if (this.memory && this.#memoryAt(y)) this.memory.showPeak(range);
    else this.view.update({ range });
  }

  /** @param {Track} track */
  #fold({ process, kind }) {
    const { view } = this;
    const { folds } = view.state;
    const wantsFolded = kind !== "folded";
    // A chosen thread keeps its process unfolded, so the choice widens to the process.
    const chosen = this.#tracks[this.#chosenRow];
    if (wantsFolded && chosen?.process === process) view.update({ thread: `p${process}` });
    const now = this.#tracks.find((track) => track.process === process);
    if ((now?.kind === "folded") === wantsFolded) return;
    const others = folds.filter((other) => other !== process);
    view.update({ folds: others.length < folds.length ? others : [...folds, process] });
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { view, axis } = this;
    const moment = momentText(Math.round(axis.timeAt(x)));
    const memory = x >= TITLE_WIDTH && this.#memoryAt(y);
    if (memory) return [moment, ...memory.describe(axis, x)];
    const track = this.#trackAt(y);
    if (!track) return [];
    const threads = track.threads.map((index) => view.data.threads[index]);
    if (x < TITLE_WIDTH) {
      const process = view.data.processes[track.process].title;
      const detail = track.kind === "inner" ? `in ${process}` : counted(threads.length, "thread");
      return [track.title, detail, amountOf(view, track.weight)];
    }
    const near = [axis.timeAt(x - 2), axis.timeAt(x + 2)];
    const markers = threads.flatMap((thread) => view.selection.markersOf(thread, near));
    return [moment, ...markers.slice(0, 6).map(markerText)];
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const [tracks, row] = [this.#tracks, this.#chosenRow];
    /** @type {(track: Track | undefined) => () => void} */
    const choose = (track) => () => this.view.update({ thread: track?.choice ?? "" });
    const fold = () => tracks[row] && tracks[row].kind !== "alone" && this.#fold(tracks[row]);
    runKey(event, {
      ArrowUp: choose(tracks[row - 1]),
      ArrowDown: choose(tracks[row + 1] ?? tracks[row]),
      Enter: fold,
      " ": fold,
    });
  }
}
