import { element } from "../parts/dom.js";
import { fixedList } from "../parts/list.js";
import { durationText, markerText, momentText } from "../parts/text.js";
/** @import {View} from "../state/view.js" */

/**
 * The markers of the chosen threads, range and label. A row chooses its marker's time.
 * @param {View} view
 */
export function markersPanel(view) {
  const { selection } = view;
  const markers = view.data.threads
    .filter((_, index) => selection.hasThread(index))
    .flatMap((thread) => selection.markersOf(thread).map((marker) => ({ thread, marker })))
    .sort((a, b) => a.marker[0] - b.marker[0]);
  /** @type {(...texts: string[]) => HTMLElement[]} */
  const cellsOf = (...texts) =>
    ["number moment", "number amount", "wide", "library"].map((name, i) =>
      element("span", name, texts[i]),
    );
  const list = fixedList(
    "Markers",
    cellsOf("Start", "Length", "Marker", "Thread"),
    markers,
    ({ thread, marker }) => {
      const [start, end] = marker;
      const length = end === null ? "" : durationText(1000 * (end - start));
      return { cells: cellsOf(momentText(start), length, markerText(marker), thread.title) };
    },
    ({ marker: [start, end] }) => end && end > start && view.update({ range: [start, end] }),
  );
  return [list];
}
