import { byId, runKey, showTooltip } from "../parts/dom.js";
import { figuresText } from "../parts/figures.js";
import { showMenu } from "../parts/menu.js";
import { isRealChange, verdictOnPart, verdictsOn, weighNode } from "../state/ranking.js";
import {
  BOX_HEIGHT,
  CALLERS_SHOWN,
  describeFrame,
  fillBox,
  paintBoxes,
  rowsOfTrunk,
} from "./boxes.js";
import { Surface } from "./surface.js";
/** @import {CallNode} from "../model/tree.js" */
/** @import {View} from "../state/view.js" */

/** @typedef {{node: CallNode, x: number, width: number}} Box */

const NARROWEST = 0.5;

/**
 * In a comparison, the strongest colour is for a function whose own weight has changed beyond the
 * noise. A lighter one leads there through its callers. All else stays grey.
 * @param {View} view
 * @param {CallNode} node
 */
function tintOf(view, node) {
  const total = weighNode(view, node, "total");
  const own = node.isInverted ? total : weighNode(view, node, "self");
  const canBeCulprit = node.isInverted ? node.depth === 1 : node.depth > 0;
  const verdict = canBeCulprit ? verdictsOn(view, "self")(node.func) : "noise";
  // The outer calls of a recursion have little time of their own, so a box's total counts too.
  const changes = [own.weights, total.weights]
    .filter((weights) => isRealChange(verdictOnPart(verdict, weights)))
    .map(([before, after]) => Math.abs(after - before));
  const whole = Math.max(...total.weights);
  if (changes.length > 0) {
    return { color: verdict, strength: Math.min(0.55 + Math.max(...changes) / whole, 1) };
  }
  const [before, after] = total.weights;
  const part = Math.abs(after - before) / whole;
  const color = after > before ? "grew" : "shrank";
  if (isRealChange(total.verdict)) return { color, strength: 0.2 + 0.25 * part };
  return { color, strength: total.verdict === "unjudged" ? 0.2 * part : 0 };
}

/**
 * The place of those children of a box that are too narrow to draw.
 * @param {Box} box
 */
function narrowCallees({ node, x, width }) {
  const place = { x, y: (node.depth + 1) * BOX_HEIGHT, width: 0 };
  for (const child of node.children) {
    const own = (width * child.weight) / node.weight;
    place[own < NARROWEST ? "width" : "x"] += own;
  }
  return place;
}

/** The flame graph, with its root at the top. */
export class Flames {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const scroller = byId("flames");
    this.surface = new Surface(scroller, () => this.#paint());
    view.history.scrollers.set("flames", this.surface);
    scroller.onpointermove = (event) => showTooltip(event, this.#describe(this.#nodeAt(event)));
    // By the second click of a double click, the first has moved another box under the pointer.
    scroller.onclick = (event) => event.detail < 2 && this.#zoom(this.#nodeAt(event));
    scroller.oncontextmenu = (event) => showMenu(view, event, this.#nodeAt(event)?.func ?? -1);
    scroller.onkeydown = (event) => this.#press(event);
  }

  /** Where it begins: at the box that is zoomed into or, below a long trunk, where that branches. */
  get #zoomedTop() {
    const { zoomed } = this.view;
    const rows = zoomed.parent ? Math.max(zoomed.depth - CALLERS_SHOWN, 0) : rowsOfTrunk(zoomed);
    return rows * BOX_HEIGHT;
  }

  render() {
    const { view, surface } = this;
    const { zoom, invert, graph, trail, metric } = view.state;
    if (graph !== "flames") return;
    if (view.hasChanged("flames zoom", [String(zoom), invert, trail, metric]))
      surface.moveTo(this.#zoomedTop);
    if (view.hasChanged("flames cursor", [view.history.cursor]) && view.cursor !== view.zoomed) {
      surface.reveal(view.cursor.depth * BOX_HEIGHT, (view.cursor.depth + 3) * BOX_HEIGHT);
    }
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
    while (rows.length < bottom / BOX_HEIGHT + 10) {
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
    const { matched, zoomed, cursor } = view;
    const rows = this.#rows;
    const least =
      view.memo("flames top", [zoomed], () => this.#zoomedTop) + surface.scroller.clientHeight;
    surface.resize(Math.max(rows.length * BOX_HEIGHT, least));
    const context = surface.begin();
    const [first, last] = [surface.top / BOX_HEIGHT, surface.bottom / BOX_HEIGHT + 1];
    const boxes = rows.slice(first, last).flat();
    const looks = boxes.map(({ node, x, width }) => {
      const found = matched ? node.weightIn(matched.costs) / node.weight : undefined;
      return {
        ...{ func: node.func, frame: node.frame, x, y: node.depth * BOX_HEIGHT, width, found },
        isFaded: node.depth < zoomed.depth || found === 0,
        hasCursor: node === cursor,
        tint: view.data.comparison && tintOf(view, node),
      };
    });
    paintBoxes(view, surface, looks);
    // Without this, callees that are too narrow to draw would pass for their caller's own time.
    surface.use("other", 0.45);
    for (const box of rows.slice(Math.max(first - 1, zoomed.depth), last).flat()) {
      if (box.width > 2) fillBox(context, narrowCallees(box));
    }
    // A stripe shows how much of a box is found, even if the match itself is too narrow to see.
    // It lies at the top, since at the bottom it would cover underscores.
    surface.use("stripe");
    for (const { x, y, width, found } of looks) {
      if (found) context.fillRect(x, y, Math.max(found * width - 1, 3), 3);
    }
  }

  /** @param {CallNode | undefined} node */
  #describe(node) {
    if (!node) return [];
    const { view } = this;
    const [total, own] = /** @type {const} */ (["total", "self"]).map((measure) => {
      const { weights, verdict } = weighNode(view, node, measure);
      return weights.some(Boolean) ? figuresText(view, weights, verdict) : "";
    });
    const figures = own && !node.isInverted ? [total, `Self: ${own}`] : [total];
    return node.parent ? describeFrame(view, node.frame, figures) : ["all", total];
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
    const { view } = this;
    const rows = this.#rows;
    const isDrawn = rows[view.cursor.depth]?.some((box) => box.node === view.cursor);
    const node = isDrawn ? view.cursor : view.zoomed;
    const row = rows[node.depth];
    const place = row.findIndex((box) => box.node === node);
    /** @type {(to: CallNode | undefined) => () => void} */
    const move = (to) => () => view.moveCursor(to ?? node);
    runKey(event, {
      Enter: () => this.#zoom(view.cursor),
      ArrowUp: move(node.parent),
      ArrowDown: move(rows[node.depth + 1]?.find((box) => box.node.parent === node)?.node),
      ArrowLeft: move(row[place - 1]?.node),
      ArrowRight: move(row[place + 1]?.node),
    });
  }
}
