/** @param {number} count */
export function countText(count) {
  return Math.round(count).toLocaleString("en-US");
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

/**
 * @param {number} amount
 * @param {string} unit
 */
export function amountText(amount, unit) {
  if (unit === "nanoseconds") return durationText(amount);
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
