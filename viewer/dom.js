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
 * Appends rows in batches, as the reader scrolls towards their end.
 * @template T
 * @param {HTMLElement} body
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} makeRow
 */
export function fillRows(body, items, makeRow) {
  const watcher = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) addBatch();
  });
  const addBatch = () => {
    const done = body.childElementCount;
    const rows = items.slice(done, done + 100).map(makeRow);
    body.append(...rows);
    watcher.disconnect();
    if (body.childElementCount < items.length) watcher.observe(rows[rows.length - 1]);
    if (body.childElementCount < items.length) watcher.observe(rows[rows.length - 20]);
  };
  body.replaceChildren();
  addBatch();
}

/**
 * Lets a row be chosen by a click or by Enter, and reached with the arrows.
 * @param {HTMLTableRowElement} row
 * @param {() => void} choose
 */
export function makeChoosable(row, choose) {
  row.tabIndex = -1;
  row.onclick = choose;
  row.onkeydown = (event) => {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling };
    if (event.key === "Enter") choose();
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    /** @type {HTMLElement | null} */ (next[event.key])?.focus();
  };
  return row;
}

/**
 * Makes a table's first row the one that Tab reaches.
 * @param {HTMLElement} body
 */
export function offerFocus(body) {
  body.querySelector("tr")?.setAttribute("tabindex", "0");
}

/**
 * @param {MouseEvent} event
 * @param {string[]} lines none to hide it
 */
export function showTooltip(event, lines) {
  const tooltip = byId("tooltip");
  tooltip.hidden = lines.length === 0;
  tooltip.replaceChildren(...lines.map((line) => element("div", "", line.slice(0, 600))));
  tooltip.style.left = "0";
  const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 4);
  const top = Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4);
  Object.assign(tooltip.style, { left: `${left}px`, top: `${top}px` });
}
