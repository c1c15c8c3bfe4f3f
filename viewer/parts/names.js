// A name that is too long first gives up the template arguments that do not tell it from the others.
import { withoutScopes } from "./text.js";
/** @import {View} from "../state/view.js" */

/**
 * For each function, the length of the longest start that it shares with another instance of its
 * template.
 * @param {View} view
 */
function sharedLengths(view) {
  return view.memo("shared lengths", [view.state.fullNames], () => {
    const { bare } = view.data.functions;
    const instances = [...bare.keys()]
      .filter((func) => bare[func] !== "")
      .map((func) => ({ func, key: `${bare[func]}\n${view.nameOf(func)}` }))
      .sort((a, b) => (a.key < b.key ? -1 : 1));
    const lengths = new Int32Array(bare.length);
    for (let i = 1; i < instances.length; i++) {
      const pair = [instances[i - 1].func, instances[i].func];
      const [first, second] = pair.map((func) => view.nameOf(func));
      if (bare[pair[0]] !== bare[pair[1]] || first === second) continue;
      let length = 0;
      while (first[length] === second[length]) length++;
      for (const func of pair) lengths[func] = Math.max(lengths[func], length);
    }
    return lengths;
  });
}

/**
 * A name in three parts: up to its first template argument, what follows in another instance too,
 * and the rest. A name without template arguments is all in the first part.
 * @param {View} view
 * @param {number} func
 */
export function nameParts(view, func) {
  const name = view.nameOf(func);
  const start = name.indexOf("<") + 1;
  if (start === 0) return [name, "", ""];
  let end = Math.max(sharedLengths(view)[func], start);
  while (end > start && /\w/.test(name[end - 1])) end--;
  return [name.slice(0, start), name.slice(start, end), name.slice(end)];
}

/**
 * A name in about `length` characters, as far as leaving out shared arguments and scopes gets it.
 * @param {View} view
 * @param {number} func
 * @param {number} length
 */
export function nameWithin(view, func, length) {
  const [stem, shared, rest] = nameParts(view, func);
  const name = stem + shared + rest;
  if (name.length <= length) return name;
  const shown = withoutScopes(name, length + Math.max(shared.length - 1, 0));
  const stemLength = shown.length - shared.length - rest.length;
  if (stemLength > 0) return shared ? `${shown.slice(0, stemLength)}\u2026${rest}` : shown;
  const own = withoutScopes(name, length);
  const [word] = /\w+/.exec(rest) ?? [];
  if (!word || own.length >= rest.length) return own;
  // The scope that told the instances apart is gone, so one word of it stands in.
  const hinted = `<\u2026${word}\u2026>::${own}`;
  return hinted.length <= length ? hinted : own;
}
