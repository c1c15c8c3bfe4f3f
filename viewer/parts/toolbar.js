import { Origin } from "../data/data.js";
import { goToMatch, toggleOwnCode } from "../state/actions.js";
import { listedFunctions } from "../state/ranking.js";
import { byId, runKey } from "./dom.js";
import { figuresText } from "./figures.js";
import { counted } from "./text.js";
/** @import {View} from "../state/view.js" */

/**
 * Moves the focus to the graph that is shown.
 * @param {View} view
 */
export function focusGraph(view) {
  byId(view.state.graph).focus();
}

/** The choice of graph, the search, and the switches beside them. */
export class Toolbar {
  /** @type {HTMLInputElement} */
  #search = byId("search");
  /** All that is typed in one go is one step for Back. This is the state after the last letter. */
  #typedInto = {};

  /** @param {View} view */
  constructor(view) {
    this.view = view;
    for (const tab of byId("graphs").querySelectorAll("button")) {
      tab.onclick = () => view.update({ graph: tab.dataset.graph });
      tab.hidden = tab.dataset.graph === "chart" && view.data.duration === 0;
    }
    this.#search.oninput = () => {
      const isStep = this.#typedInto !== view.state;
      view.update({ search: this.#search.value, func: -1 }, { isStep });
      this.#typedInto = view.state;
    };
    this.#search.onkeydown = (event) => this.#pressInSearch(event);
    byId("regex").onclick = () => view.update({ regex: !view.state.regex });
    byId("invert").onclick = () => view.update({ invert: !view.state.invert, zoom: [] });
    byId("own").onclick = () => toggleOwnCode(view);
    byId("full-names").onclick = () => view.update({ fullNames: !view.state.fullNames });
    const { origin } = view.data.functions;
    byId("own").hidden = !origin.includes(Origin.own) || !origin.includes(Origin.foreign);
  }

  /** @param {KeyboardEvent} event */
  #pressInSearch(event) {
    const { view } = this;
    if (event.altKey && event.code === "KeyR") {
      event.preventDefault();
      byId("regex").click();
    }
    runKey(event, {
      Enter: () => {
        if (view.found.matches) goToMatch(view, 1);
        focusGraph(view);
      },
      Escape: () => (view.state.search ? view.update({ search: "" }) : focusGraph(view)),
    });
  }

  #describeMatches() {
    const { view } = this;
    const { matched, found, state } = view;
    if (!matched) return found.note ?? "";
    const count = listedFunctions(view).length;
    if (count === 0) {
      const mayBeRegex = !state.regex && /[\\^$|]|\.[*+]/.test(state.search);
      return mayBeRegex ? "No match. For a regex, press Alt+R." : "No match";
    }
    const weights = view.memo("matched sides", [matched], () =>
      view.data.comparison
        ? view.sides.map(({ self }) => self.reduce((sum, w, i) => sum + w * matched.chains[i], 0))
        : [matched.costs.sum],
    );
    return `${figuresText(view, weights)} in ${counted(count, "function")}`;
  }

  render() {
    const { state } = this.view;
    for (const tab of byId("graphs").querySelectorAll("button")) {
      const isShown = tab.dataset.graph === state.graph;
      const graph = byId(String(tab.dataset.graph));
      tab.ariaSelected = String(isShown);
      if (isShown) graph.hidden = false;
    }
    for (const graph of byId("graph").children) {
      if (graph.id === state.graph) continue;
      if (graph === document.activeElement) focusGraph(this.view);
      graph.toggleAttribute("hidden", true);
    }
    if (this.#search.value !== state.search) this.#search.value = state.search;
    byId("matched").textContent = byId("matched").title = this.#describeMatches();
    const switches = {
      regex: state.regex,
      invert: state.invert,
      own: state.trail.some(({ kind }) => kind === "own"),
      "full-names": state.fullNames,
    };
    for (const [id, isOn] of Object.entries(switches)) byId(id).ariaPressed = String(isOn);
    byId("invert").toggleAttribute("disabled", state.graph === "chart");
  }
}
