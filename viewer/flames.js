import { colorName } from "./data.js";
import { byId, showTooltip } from "./dom.js";
import { Surface } from "./surface.js";

/** @import {CallNode} from "./tree.js" */
/** @import {View} from "./view.js" */

/** @typedef {{node: CallNode, x: number, width: number}} Box */

const BOX_HEIGHT = 19;
const NARROWEST = 0.5;

/** The flame graph, with its root at the top. */
export class Flames {
  /** @type {CallNode | undefined} The box that the keys move. */
  #cursor;

  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const scroller = byId("flames");
    this.surface = new Surface(scroller, () => this.#paint());
    scroller.onpointermove = (event) => {
      const node = this.#nodeAt(event);
      showTooltip(event, node ? this.#describe(node) : []);
    };
    scroller.onclick = (event) => this.#zoom(this.#nodeAt(event));
    scroller.onkeydown = (event) => this.#press(event);
    const divider = byId("status");
    divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
    divider.onpointermove = ({ pointerId, clientY }) => {
      if (!divider.hasPointerCapture(pointerId)) return;
      const height = Math.min(clientY, innerHeight - 50) - scroller.offsetTop - 12;
      scroller.style.flex = `0 1 ${Math.max(height, 0)}px`;
    };
  }

  render() {
    const { zoomed } = this.view;
    this.view.memo("flames zoom", [zoomed], () => {
      this.#cursor = zoomed;
      // A few of its callers stay in sight.
      const top = Math.max(zoomed.depth - 3, 0) * BOX_HEIGHT;
      this.surface.resize(top + this.surface.scroller.clientHeight);
      this.surface.scroller.scrollTop = top;
    });
    this.#paint();
  }

  /** The boxes by depth, down to somewhat below what can be seen. */
  get #rows() {
    const { zoomed } = this.view;
    const { width, bottom } = this.surface;
    /** @type {Box[][]} */
    const rows = this.view.memo("flames rows", [zoomed, width], () =>
      zoomed.lineage.map((node) => [{ node, x: 0, width }]),
    );
    while (rows.length < bottom / BOX_HEIGHT + 20) {
      /** @type {Box[]} */
      const row = [];
      for (let { node, x } of rows[rows.length - 1]) {
        for (const child of node.children) {
          const box = { node: child, x, width: (width * child.weight) / zoomed.weight };
          if (box.width < NARROWEST) break;
          row.push(box);
          x += box.width;
        }
      }
      if (row.length === 0) break;
      rows.push(row);
    }
    return rows;
  }

  #paint() {
    const { surface, view } = this;
    const { matches, zoomed, stacks } = view;
    const rows = this.#rows;
    const leastHeight = Math.max(zoomed.depth - 3, 0) * BOX_HEIGHT + surface.scroller.clientHeight;
    surface.resize(Math.max(rows.length * BOX_HEIGHT, leastHeight));
    const context = surface.begin();
    const colors = view.data.categories.map((name) => surface.color(colorName(name)));
    const [match, ink, text, other] = ["match", "ink", "text", "other"].map((name) =>
      surface.color(name),
    );
    const first = Math.floor(surface.top / BOX_HEIGHT);
    const boxes = rows.slice(first, surface.bottom / BOX_HEIGHT + 1).flat();
    let lastColor = "";
    for (const { node, x, width } of boxes) {
      const color = matches?.[node.func] ? match : (colors[stacks.category[node.typical]] ?? other);
      if (color !== lastColor) context.fillStyle = lastColor = color;
      // Each function has a shade of its own, so that neighbours differ.
      const shade = 1 - ((Math.imul(node.func, 0x9e3779b1) >>> 29) / 7) * 0.22;
      context.globalAlpha = node.depth < zoomed.depth ? 0.55 : shade;
      // Whole pixels are sharper, and much quicker to fill.
      const left = Math.round(x);
      const filled = Math.round(x + width) - left - (width > 3 ? 1 : 0);
      if (filled > 0) context.fillRect(left, node.depth * BOX_HEIGHT, filled, BOX_HEIGHT - 1);
    }
    Object.assign(context, { globalAlpha: 1, fillStyle: ink, strokeStyle: text });
    for (const { node, x, width } of boxes) {
      const y = node.depth * BOX_HEIGHT;
      if (node === this.#cursor && node.parent) {
        context.strokeRect(Math.round(x) + 0.5, y + 0.5, Math.max(width - 2, 1), BOX_HEIGHT - 2);
      }
      if (width < 28) continue;
      let name = view.nameWithin(node.func, width / 6.5);
      if (name.length * 6.5 > width) name = name.replace(/^.*(::|\/)(?=.)/, "");
      surface.write(name, x + 4, y + 9.5, width - 8);
    }
    byId("status").textContent =
      zoomed.weight > 0
        ? this.#describe(this.#cursor ?? zoomed)
            .slice(0, 2)
            .reverse()
            .join("  \u00b7  ")
        : "No sample matches these choices.";
  }

  /** @param {CallNode} node */
  #describe(node) {
    const { view } = this;
    const { frames, files, functions } = view.data;
    const lines = [
      view.nameOf(node.func),
      `${view.amount(node.weight)}, ${view.share(node.weight)}`,
    ];
    if (!node.parent) return lines;
    const frame = view.stacks.frame[node.typical];
    const place = frames.line[frame] ? `${files[frames.file[frame]]}:${frames.line[frame]}` : "";
    const kind = frames.inlined[frame] ? "inlined" : view.data.categories[frames.category[frame]];
    return [...lines, [kind, functions.library[node.func], place].filter(Boolean).join(", ")];
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const row = this.#rows[Math.floor(y / BOX_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.node;
  }

  /** @param {CallNode | undefined} node */
  #zoom(node) {
    if (node) this.view.update({ zoom: node.path, func: node.func });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const node = this.#cursor ?? this.view.zoomed;
    if (event.key === "Enter") return this.#zoom(node);
    const row = this.#rows[node.depth] ?? [];
    const place = row.findIndex((box) => box.node === node);
    /** @type {Record<string, CallNode | undefined>} */
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: this.#rows[node.depth + 1]?.find((box) => box.node.parent === node)?.node,
      ArrowLeft: row[place - 1]?.node,
      ArrowRight: row[place + 1]?.node,
    };
    if (!(event.key in moves) || event.altKey) return;
    event.preventDefault();
    this.#cursor = moves[event.key] ?? node;
    const { scroller } = this.surface;
    const y = this.#cursor.depth * BOX_HEIGHT;
    const lowest = y + 2 * BOX_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), y);
    this.view.update({ func: this.#cursor.func });
  }
}
