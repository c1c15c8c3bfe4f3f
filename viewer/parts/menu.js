import { ACTIONS } from "../state/actions.js";
import { button, byId, element, hideTooltip, placeAt } from "./dom.js";
/** @import {View} from "../state/view.js" */

/**
 * Chooses a function, and offers what can be done with it, in place of the browser's own menu.
 * @param {View} view
 * @param {MouseEvent} event
 * @param {number} func -1 for no menu
 */
export function showMenu(view, event, func) {
  if (func < 0) return;
  event.preventDefault();
  hideTooltip();
  view.update({ func });
  /** @type {HTMLDialogElement} */
  const menu = byId("menu");
  const items = ACTIONS.filter(({ isPossible }) => isPossible(view, func)).map((action) => {
    const item = button("", "", "", () => action.run(view, func));
    item.append(element("b", "", action.name), element("span", "", action.help));
    item.append(element("kbd", "", action.key.toUpperCase()));
    return item;
  });
  menu.replaceChildren(element("h2", "", view.nameOf(func)), ...items);
  menu.onclick = () => menu.close();
  menu.onkeydown = ({ key }) => {
    const place = items.findIndex((item) => item === document.activeElement);
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (step) items.at((place + step) % items.length)?.focus();
    items.find((item) => item.lastChild?.textContent === key.toUpperCase())?.click();
  };
  menu.showModal();
  placeAt(menu, event.clientX, event.clientY);
}

/**
 * Gives the rows of all lists that menu.
 * @param {View} view
 */
export function offerMenuOnRows(view) {
  addEventListener("contextmenu", (event) => {
    const row = /** @type {Element} */ (event.target).closest("[data-func]");
    showMenu(view, event, Number(row?.getAttribute("data-func") ?? -1));
  });
}
