import { element } from "../parts/dom.js";
import { counted } from "../parts/text.js";
import {
  adviceOnCode,
  centerLine,
  costsByPlace,
  emptyListing,
  listingGap,
  listingPane,
  listingRow,
  withContext,
} from "./listing.js";
import { sourcePanel } from "./source.js";
/** @import {Listing} from "../data/data.js" */
/** @import {View} from "../state/view.js" */

/**
 * @param {View} view
 * @param {number} func
 */
function whyNoAssembly(view, func) {
  const { data } = view;
  if (data.listingRefusals[func]) return `It has no assembly: ${data.listingRefusals[func]}.`;
  return Object.keys({ ...data.listings, ...data.listingRefusals }).length > 0
    ? "The page has the assembly of only the costliest functions. sonde annotate shows any."
    : `To see its assembly, ${adviceOnCode(view)}`;
}

/**
 * @param {View} view
 * @param {number} func
 * @param {Listing} code
 */
function instructionListing(view, func, { instructions, parts, frames, rows }) {
  const costs = costsByPlace(
    view,
    func,
    Array.from(frames, (frame, i) => [frame, rows[i]]),
  );
  // A recursive call always has the highest Total, so Self comes first.
  const [hottest] = [...costs].sort(([, a], [, b]) => b.self[0] - a.self[0])[0] ?? [];
  const listing = emptyListing(view, "Shares of the whole profile");
  const digits = instructions.at(-1)?.[0].length ?? 0;
  listing.style.setProperty("--place-width", `${Math.max(digits, 4) + 2}ch`);
  /** @type {(count: number) => void} */
  const leaveOut = (count) => {
    if (count > 0) listing.append(listingGap(`${counted(count, "instruction")} without samples`));
  };
  let [previous, part] = [-1, -1];
  for (const row of withContext(costs.keys(), 0, instructions.length - 1)) {
    leaveOut(row - previous - 1);
    const before = part;
    while (parts[part + 1]?.[0] <= row) part++;
    const [first, host] = parts[part] ?? [];
    if (part !== before && (host || parts.length > 1)) {
      listing.append(
        listingGap(host ? `inlined into ${host}` : `its code at ${instructions[first][0]}`),
      );
    }
    const [number, text, remark, place] = instructions[row];
    const line = listingRow(view, costs, row, { number, text, isHottest: row === hottest });
    const lineNumber =
      place && place !== instructions[row - 1]?.[3] ? `line ${place.split(":")[1]}` : "";
    line.append(element("span", "remark", [remark, lineNumber].filter(Boolean).join(", ")));
    line.dataset.line = place;
    listing.append(line);
    previous = row;
  }
  leaveOut(instructions.length - previous - 1);
  return listing;
}

/**
 * Marks a source line and all its instructions.
 * @param {HTMLElement} both
 * @param {Element | null} line either of them
 */
function markRelatives(both, line) {
  const place = line?.getAttribute("data-line");
  for (const other of both.querySelectorAll(".line")) {
    other.classList.toggle("related", Boolean(place) && other.getAttribute("data-line") === place);
  }
}

/**
 * A function's source and its instructions, side by side. A click on either finds the other.
 * @param {View} view
 * @param {number} func
 */
export function assemblyPanel(view, func) {
  const code = view.data.listings[func];
  const listing = code
    ? instructionListing(view, func, code)
    : element("p", "faint", whyNoAssembly(view, func));
  const both = element(
    "div",
    "beside",
    ...sourcePanel(view, func),
    listingPane("Assembly", [listing]),
  );
  markRelatives(both, listing.querySelector(".hottest"));
  both.onclick = (event) => {
    const line = /** @type {Element} */ (event.target).closest(".line");
    markRelatives(both, line);
    const other = [...both.children].find((pane) => !pane.contains(line));
    centerLine(other?.querySelector(".related[title]") ?? other?.querySelector(".related") ?? null);
  };
  return [both];
}
