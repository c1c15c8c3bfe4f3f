import { element, runKey } from "./dom.js";

/** As in style/lists.css. */
const ROW_HEIGHT = 21;
const HEAD_HEIGHT = 26;

/**
 * @typedef {object} Row
 * @property {HTMLElement[]} cells
 * @property {number} [func] the function that its menu is for
 * @property {string} [className]
 *
 * @typedef {object} RowActions
 * @property {(index: number) => void} [move] after a click, or a key that moves
 * @property {(index: number) => void} [open] after a click, or Enter
 * @property {(first: number, last: number) => void} [prepare] before these rows are made
 */

/** A table of any length. Only the rows that are in sight exist. */
export class RowList {
  #head = element("div", "row head");
  #body = element("div", "rows");
  #count = 0;
  /** @type {(index: number) => Row} */
  #rowAt = () => ({ cells: [] });
  /** The row that the keys move, or -1. */
  current = -1;

  /**
   * @param {HTMLElement} root
   * @param {string} label
   * @param {RowActions} actions
   */
  constructor(root, label, actions) {
    this.root = root;
    this.actions = actions;
    root.classList.add("list");
    root.append(this.#head, this.#body);
    Object.assign(root, { role: "grid", ariaLabel: label, tabIndex: 0 });
    this.#head.role = "row";
    this.#body.role = "rowgroup";
    root.onscroll = () => this.paint();
    new ResizeObserver(() => this.paint()).observe(root);
    this.#body.onclick = ({ clientY, detail }) => {
      const index = Math.floor((clientY - this.#body.getBoundingClientRect().top) / ROW_HEIGHT);
      if (detail > 1 || index < 0 || index >= this.#count) return;
      this.#moveTo(index);
      actions.open?.(index);
    };
    root.addEventListener("keydown", (event) => event.target === root && this.#press(event));
  }

  get top() {
    return this.root.scrollTop;
  }

  /** @param {number} top */
  scrollTo(top) {
    this.root.scrollTop = top;
    this.paint();
  }

  /** @param {number} index of the row to have at the top */
  scrollToRow(index) {
    this.root.scrollTop = index * ROW_HEIGHT;
  }

  /** @param {HTMLElement[]} cells */
  setHead(cells) {
    for (const cell of cells) cell.role = "columnheader";
    this.#head.replaceChildren(...cells);
  }

  /**
   * @param {number} count
   * @param {(index: number) => Row} rowAt
   * @param {string} [ifEmpty]
   */
  setRows(count, rowAt, ifEmpty = "None") {
    this.#count = count;
    this.#rowAt = rowAt;
    this.#body.style.height = `${count * ROW_HEIGHT}px`;
    this.#body.dataset.ifEmpty = count === 0 ? ifEmpty : "";
    this.root.ariaRowCount = String(count + 1);
  }

  /** Scrolls to the current row, unless it is in sight. */
  reveal() {
    const y = this.current * ROW_HEIGHT;
    const room = this.root.clientHeight - HEAD_HEIGHT - ROW_HEIGHT;
    const nearest = Math.min(Math.max(this.top, y - room), y);
    const isFar = Math.abs(nearest - this.top) > ROW_HEIGHT;
    if (this.current >= 0) this.root.scrollTop = isFar ? y - room / 2 : nearest;
  }

  paint() {
    const first = Math.min(Math.floor(this.top / ROW_HEIGHT), this.#count);
    const last = Math.min(first + Math.ceil(this.root.clientHeight / ROW_HEIGHT) + 1, this.#count);
    this.actions.prepare?.(first, last);
    this.root.removeAttribute("aria-activedescendant");
    const rows = Array.from({ length: last - first }, (_, i) => this.#makeRow(first + i));
    this.#body.replaceChildren(...rows);
  }

  /** @param {number} index */
  #makeRow(index) {
    const { cells, func, className = "" } = this.#rowAt(index);
    const row = element("div", `row ${className}`, ...cells);
    for (const cell of cells) cell.role = "gridcell";
    Object.assign(row, { role: "row", ariaRowIndex: String(index + 2) });
    row.style.top = `${index * ROW_HEIGHT}px`;
    if (func !== undefined) row.dataset.func = String(func);
    if (index !== this.current) return row;
    Object.assign(row, {
      id: `row of ${this.root.ariaLabel}`.replace(/ /g, "-"),
      ariaCurrent: "true",
    });
    this.root.setAttribute("aria-activedescendant", row.id);
    return row;
  }

  /** @param {number} index */
  #moveTo(index) {
    if (this.#count === 0) return;
    this.current = Math.min(Math.max(index, 0), this.#count - 1);
    this.reveal();
    this.paint();
    this.actions.move?.(this.current);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const page = Math.max(Math.floor(this.root.clientHeight / ROW_HEIGHT) - 2, 1);
    runKey(event, {
      ArrowDown: () => this.#moveTo(this.current + 1),
      ArrowUp: () => this.#moveTo(this.current - 1),
      PageDown: () => this.#moveTo(this.current + page),
      PageUp: () => this.#moveTo(this.current - page),
      Home: () => this.#moveTo(0),
      End: () => this.#moveTo(this.#count - 1),
      Enter: () => this.current >= 0 && this.actions.open?.(this.current),
    });
  }
}

/**
 * A list for a panel, whose rows never change. It paints itself once it has a size.
 * @template T
 * @param {string} label
 * @param {HTMLElement[]} heads
 * @param {T[]} items
 * @param {(item: T) => Row} rowOf
 * @param {(item: T) => void} open
 */
export function fixedList(label, heads, items, rowOf, open) {
  const list = new RowList(element("div", ""), label, { open: (index) => open(items[index]) });
  list.setHead(heads);
  list.setRows(items.length, (index) => rowOf(items[index]));
  return list.root;
}
