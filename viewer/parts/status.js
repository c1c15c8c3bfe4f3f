import { ACTIONS } from "../state/actions.js";
import { shownFunction, weighNode } from "../state/ranking.js";
import { button, byId } from "./dom.js";
import { figuresText } from "./figures.js";
/** @import {View} from "../state/view.js" */

/** The bar under the graph: what the cursor is on, and what can be done with the chosen function. */
export class StatusBar {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.buttons = ACTIONS.map(({ name, key, help, run }) =>
      button("", name, `${help} (${key.toUpperCase()})`, () => run(view, shownFunction(view))),
    );
    byId("actions").append(...this.buttons);
    const divider = byId("status");
    divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
    divider.onpointermove = ({ pointerId, clientY }) => {
      if (!divider.hasPointerCapture(pointerId)) return;
      const height = Math.min(clientY, innerHeight - 50) - byId("graph").offsetTop - 12;
      byId("graph").style.flex = `0 1 ${Math.max(height, 0)}px`;
    };
  }

  #describe() {
    const { view } = this;
    const { cursor, state } = view;
    if (view.costs.sum === 0) {
      return view.selection.isOfOneMoment
        ? "No sampled block was live then."
        : "No sample matches these choices.";
    }
    const { name } = view.data.functions;
    if (state.func >= 0 && state.func !== cursor.func) {
      const totals = view.functionCostsBySide.map(({ total }) => total[state.func]);
      return `${figuresText(view, totals)} in all its calls  \u00b7  ${name[state.func]}`;
    }
    const { weights, verdict } = weighNode(view, cursor, "total");
    return `${figuresText(view, weights, verdict)}  \u00b7  ${name[cursor.func] ?? "all"}`;
  }

  render() {
    const { view } = this;
    const func = shownFunction(view);
    byId("status").textContent = this.#describe();
    byId("subject").textContent = func < 0 ? "" : view.nameOf(func);
    byId("subject").title = view.data.functions.name[func] ?? "";
    ACTIONS.forEach(({ isPossible }, i) => {
      this.buttons[i].hidden = func < 0 || !isPossible(view, func);
    });
  }
}
