/** @import {Marker} from "../data/data.js" */

/** @param {number} count */
export function countText(count) {
  return Math.round(count).toLocaleString("en-US");
}

/**
 * "1 sample", "1,200 samples".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
export function durationText(nanoseconds) {
  if (nanoseconds >= 1e9) return `${(nanoseconds / 1e9).toFixed(2)} s`;
  if (nanoseconds >= 1e5 || nanoseconds === 0) return `${(nanoseconds / 1e6).toFixed(1)} ms`;
  return `${(nanoseconds / 1e3).toFixed(1)} \u00b5s`;
}

/** @param {number} microseconds since the start */
export function momentText(microseconds) {
  return `${Number((microseconds / 1e6).toFixed(6))} s`;
}

/** @param {number[]} span in microseconds */
export function spanText([from, until]) {
  return `${durationText(1000 * (until - from))} from ${momentText(Math.round(from))}`;
}

/** @param {Marker} marker */
export function markerText([, , name, text]) {
  return text ? `${name}: ${text}` : name;
}

/**
 * @param {number} amount
 * @param {string} unit
 */
export function amountText(amount, unit) {
  if (unit === "nanoseconds") return durationText(amount);
  if (unit === "share") return percentText(amount, 1);
  if (unit !== "bytes") return countText(amount);
  const power = Math.min(Math.floor(Math.log2(Math.max(amount, 1)) / 10), 4);
  return `${(amount / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentText(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * Drops a name's outer scopes or folders, one after another, until it has at most `length`
 * characters or only the function's own name is left.
 * @param {string} name
 * @param {number} length
 */
export function withoutScopes(name, length) {
  let from = 0;
  let depth = 0;
  for (const { 0: token, index } of name.matchAll(/\boperator\b|::|\/(?=\w)|[<([{>)\]}]/g)) {
    if (name.length - from <= length || (token === "operator" && depth === 0)) break;
    if ("<([{".includes(token)) depth++;
    else if (">)]}".includes(token)) depth--;
    else if (depth === 0) from = index + token.length;
  }
  return name.slice(from) || name;
}
