// A profile's texts reach the page only as text nodes.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @returns {T}
 */
export function byId(id) {
  return /** @type {T} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {string} text
 * @param {string} title
 * @param {() => void} onclick
 */
export function button(className, text, title, onclick) {
  // The second click of a double one may fall on a button that has taken this one's place.
  const once = (/** @type {MouseEvent} */ event) => event.detail < 2 && onclick();
  return Object.assign(element("button", className, text), { title, onclick: once });
}

/**
 * Replaces an element's children. If one of them had the focus, the element itself gets it, so that
 * Tab goes on from there.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function refill(parent, children) {
  const hadFocus = parent.contains(document.activeElement);
  parent.replaceChildren(...children);
  if (!hadFocus) return;
  (parent.querySelector(/** @type {"div"} */ ("[role=grid]")) ?? parent).focus();
}

/**
 * Puts an element beside a point, and within the window.
 * @param {HTMLElement} floating
 * @param {number} x
 * @param {number} y
 */
export function placeAt(floating, x, y) {
  floating.style.left = "0";
  const left = Math.min(x, innerWidth - floating.offsetWidth - 4);
  const top = Math.min(y, innerHeight - floating.offsetHeight - 4);
  Object.assign(floating.style, { left: `${left}px`, top: `${top}px` });
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * @param {MouseEvent} event
 * @param {string[]} lines none to hide it
 */
export function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = lines.length === 0;
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line.slice(0, 600))));
  placeAt(tooltip, event.clientX + 12, event.clientY + 16);
}

/**
 * Runs what a table has for a key that is pressed without Ctrl, Alt or Meta.
 * @param {KeyboardEvent} event
 * @param {Partial<Record<string, () => void>>} actions
 */
export function runKey(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const action = actions[event.key] ?? actions[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
}
