import { ACTIONS, goToMatch, setTrail } from "../state/actions.js";
import { shownFunction } from "../state/ranking.js";
import { TABS } from "../state/state.js";
import { byId, runKey } from "./dom.js";
/** @import {View} from "../state/view.js" */

/** @param {View} view */
function widen(view) {
  const { zoom, search } = view.state;
  view.update(zoom.length > 0 ? { zoom: [] } : search ? { search: "" } : { range: undefined });
}

/**
 * Presses the button that a selector finds, if the page offers it.
 * @param {string} selector
 */
function pressing(selector) {
  return () =>
    document.querySelector(/** @type {"button"} */ (`${selector}:not([hidden])`))?.click();
}

/**
 * The keys that work everywhere. index.html lists them for the user.
 * @param {View} view
 */
export function listenToKeys(view) {
  /** @type {Record<string, () => void>} */
  const keys = {
    "/": () => /** @type {HTMLInputElement} */ (byId("search")).select(),
    "?": pressing("#show-keys"),
    n: () => goToMatch(view, 1),
    N: () => goToMatch(view, -1),
    g: pressing("[data-graph=flames]"),
    e: pressing("[data-graph=tree]"),
    s: pressing("[data-graph=chart]"),
    i: pressing("#invert"),
    o: pressing("#own"),
    a: pressing("#full-names"),
    t: pressing("#theme"),
    u: () => setTrail(view, view.state.trail.slice(0, -1)),
    Escape: () => widen(view),
  };
  TABS.forEach((tab, i) => (keys[i + 1] = pressing(`[data-tab=${tab}]`)));
  for (const { key, isPossible, run } of ACTIONS) {
    keys[key] = () => {
      const func = shownFunction(view);
      if (func >= 0 && isPossible(view, func)) run(view, func);
    };
  }
  addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    if (target.closest("dialog, input[type=search]")) return;
    // A chooser needs the letters, to find its options by.
    runKey(event, target.closest("select") ? { Escape: keys.Escape } : keys);
  });
}
