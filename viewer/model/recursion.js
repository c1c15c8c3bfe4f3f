// Collapsing a recursion leaves only the innermost call of a function in each stack, in the place of
// its outermost: main, walk, visit, walk, read becomes main, walk, read.
//
// That moves branches of the tree, and numbering all chains anew would be slow. So the part of the
// tree that has the function is built again behind the old chains, and its samples move there.
// The chains that lead to it then exist twice, with the same nodes.
import { Stacks } from "./stacks.js";

/**
 * Pieces of chains. Parents come before their children.
 * @typedef {Record<"start" | "stop" | "bits" | "parent", number[]>} Pieces
 */

/**
 * The marked chains and their ancestors, in order.
 * @param {Stacks} stacks
 * @param {Uint8Array} marks
 */
function withAncestors({ parent }, marks) {
  const all = marks.slice();
  const chains = [];
  for (let chain = all.lastIndexOf(1); chain > 0; chain = all.lastIndexOf(1, chain - 1)) {
    chains.push(chain);
    if (parent[chain] >= 0) all[parent[chain]] = 1;
  }
  return chains.reverse();
}

/**
 * Cuts chains into pieces before each call of a function. A piece that begins with a recursive call
 * is hung beside the one that begins with the outermost call.
 * @param {Stacks} stacks
 * @param {number[]} chains
 * @param {number} func
 */
function cutAtCalls(stacks, chains, func) {
  const { nodes, funcOfFrame } = stacks;
  /** @type {Pieces} */
  const pieces = { start: [], stop: [], bits: [], parent: [] };
  // For each chain: its last piece, and the piece of the outermost call so far.
  const [lastPiece, outermost] = [0, 1].map(() => new Int32Array(stacks.count));
  for (const chain of chains) {
    const above = stacks.parent[chain];
    let piece = above >= 0 ? lastPiece[above] : -1;
    let outer = above >= 0 ? outermost[above] : -1;
    for (let node = stacks.start[chain]; node < stacks.stop[chain]; node++) {
      const isCall = funcOfFrame[nodes[node]] === func;
      if (isCall || node === stacks.start[chain]) {
        pieces.parent.push(isCall && outer >= 0 ? pieces.parent[outer] : piece);
        pieces.bits.push(stacks.bits[chain]);
        piece = pieces.start.push(node) - 1;
      }
      if (isCall && outer < 0) outer = piece;
      pieces.stop[piece] = node + 1;
    }
    lastPiece[chain] = piece;
    outermost[chain] = outer;
  }
  return { pieces, lastPiece };
}

/**
 * The old chains, and behind them the pieces, numbered depth first.
 * @param {Stacks} stacks
 * @param {Pieces} pieces
 */
function appendPieces(stacks, pieces) {
  const count = pieces.parent.length;
  const sizes = new Int32Array(count).fill(1);
  for (let piece = count - 1; piece >= 0; piece--) {
    if (pieces.parent[piece] >= 0) sizes[pieces.parent[piece]] += sizes[piece];
  }
  const [start, stop, bits, parent, end] = [
    stacks.start,
    stacks.stop,
    stacks.bits,
    stacks.parent,
    stacks.end,
  ].map((old) => {
    const column = new Int32Array(stacks.count + count);
    column.set(old);
    return column;
  });
  const chainOf = new Int32Array(count);
  for (let piece = 0, nextRoot = stacks.count; piece < count; piece++) {
    const above = pieces.parent[piece] >= 0 ? chainOf[pieces.parent[piece]] : -1;
    // Until all of a chain's children have their places, its end is the place for the next.
    const chain = (chainOf[piece] = above >= 0 ? end[above] : nextRoot);
    if (above >= 0) end[above] += sizes[piece];
    else nextRoot += sizes[piece];
    start[chain] = pieces.start[piece];
    stop[chain] = pieces.stop[piece];
    bits[chain] = pieces.bits[piece];
    parent[chain] = above;
    end[chain] = chain + 1;
  }
  return { columns: { start, stop, bits, parent, end }, chainOf };
}

/**
 * @param {Stacks} stacks
 * @param {number} func
 */
export function collapseRecursion(stacks, func) {
  const passes = stacks.chainsOf(func);
  const chains = withAncestors(stacks, passes);
  const { pieces, lastPiece } = cutAtCalls(stacks, chains, func);
  const { columns, chainOf } = appendPieces(stacks, pieces);
  for (const chain of chains) {
    if (passes[chain]) columns.stop[chain] = columns.start[chain];
  }
  const home = stacks.home.slice();
  for (let stack = 0; stack < home.length; stack++) {
    if (passes[home[stack]]) home[stack] = chainOf[lastPiece[home[stack]]];
  }
  return new Stacks(stacks.funcOfFrame, { ...columns, nodes: stacks.nodes, home });
}
