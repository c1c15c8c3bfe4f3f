import { Stacks } from "./stacks.js";

/**
 * Leaves only the innermost call of a function in each stack, in the place of its outermost:
 * main, walk, visit, walk, read becomes main, walk, read.
 *
 * The chains are cut into pieces before each call of the function. A piece that begins with a
 * recursive call is then hung beside the piece that begins with the outermost call.
 * @param {Stacks} stacks
 * @param {number} func
 */
export function collapseRecursion(stacks, func) {
  const { count, nodes } = stacks;
  const passes = stacks.through((other) => other === func);
  const { marks: isCall } = stacks.markFrames((other) => other === func);
  let most = count;
  for (let chain = -1; (chain = passes.indexOf(1, chain + 1)) >= 0;) {
    for (let at = stacks.start[chain]; at < stacks.stop[chain]; at++) most += isCall[nodes[at]];
  }
  const [start, stop, parent, bits] = [0, 1, 2, 3].map(() => new Int32Array(most));
  // For each chain: its last piece, and the piece of the outermost call so far.
  const [lastPiece, outermost] = [0, 1].map(() => new Int32Array(count));
  let size = 0;
  for (let chain = 0; chain < count; chain++) {
    const above = stacks.parent[chain];
    let outer = above >= 0 ? outermost[above] : -1;
    start[size] = stacks.start[chain];
    bits[size] = stacks.bits[chain];
    parent[size] = above >= 0 ? lastPiece[above] : -1;
    for (let node = stacks.start[chain]; passes[chain] && node < stacks.stop[chain]; node++) {
      if (!isCall[nodes[node]]) continue;
      if (node > start[size]) {
        stop[size] = start[size + 1] = node;
        bits[size + 1] = bits[size];
        parent[size + 1] = size++;
      }
      if (outer < 0) outer = size;
      else parent[size] = parent[outer];
    }
    stop[size] = stacks.stop[chain];
    outermost[chain] = outer;
    lastPiece[chain] = size++;
  }
  return renumbered(stacks, { start, stop, bits, parent: parent.subarray(0, size) }, lastPiece);
}

/**
 * Makes chains of the pieces, numbered depth first.
 * @param {Stacks} stacks
 * @param {Record<"start" | "stop" | "bits" | "parent", Int32Array>} pieces parents come before children
 * @param {Int32Array} lastPiece of each of the old chains
 */
function renumbered(stacks, pieces, lastPiece) {
  const count = pieces.parent.length;
  const sizes = new Int32Array(count).fill(1);
  for (let piece = count - 1; piece >= 0; piece--) {
    if (pieces.parent[piece] >= 0) sizes[pieces.parent[piece]] += sizes[piece];
  }
  const [start, stop, parent, end, bits, chainOf] = Array.from(
    { length: 6 },
    () => new Int32Array(count),
  );
  for (let piece = 0, nextRoot = 0; piece < count; piece++) {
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
  const home = stacks.home.slice();
  for (let stack = 0; stack < home.length; stack++) home[stack] = chainOf[lastPiece[home[stack]]];
  return new Stacks(stacks.funcOfFrame, {
    nodes: stacks.nodes,
    start,
    stop,
    parent,
    end,
    bits,
    home,
  });
}
