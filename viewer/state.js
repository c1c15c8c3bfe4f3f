// What the user has chosen, which lives in the URL's fragment.
/** @import {Data} from "./data.js" */

/**
 * @typedef {object} State
 * @property {number} metric
 * @property {string} thread
 * @property {string} label
 * @property {[number, number] | undefined} range
 * @property {boolean} invert
 * @property {string} search
 * @property {number[]} zoom functions from the root down
 * @property {number} func -1 for the hottest
 * @property {string} sort a column; "-" before it reverses its usual order
 * @property {string} tab
 * @property {string} theme "" to follow the system
 */

export const TABS = ["source", "calls", "markers", "summary", "waits"];

/**
 * Anything that makes no sense for this profile becomes its default.
 * @param {string} fragment
 * @param {Data} data
 * @returns {State}
 */
export function parseState(fragment, data) {
  const values = new URLSearchParams(fragment.replace(/^#/, ""));
  /** @type {(key: string, form: RegExp) => string} */
  const text = (key, form) => form.exec(values.get(key) ?? "")?.[0] ?? "";
  const metric = data.metrics.findIndex(({ name }) => name === values.get("metric"));
  const thread = text("thread", /^[pt]\d+$/);
  const choices = thread[0] === "p" ? data.processes : data.threads;
  const [from, until] = text("range", /^\d+-\d+$/)
    .split("-")
    .map(Number);
  const func = parseInt(text("func", /^\d+$/));
  return {
    metric: metric >= 0 ? metric : data.metric,
    thread: Number(thread.slice(1)) < choices.length ? thread : "",
    label: values.get("label") ?? "",
    range: from < until && from < data.duration ? [from, until] : undefined,
    invert: values.has("invert"),
    search: values.get("search") ?? "",
    zoom: values.get("zoom")?.split(".").map(Number) ?? [],
    func: func < data.functions.name.length ? func : -1,
    sort: text("sort", /^-?(self|total|name|library)$/) || "self",
    tab: TABS.find((tab) => tab === values.get("tab")) ?? TABS[0],
    theme: text("theme", /^(light|dark)$/),
  };
}

/**
 * @param {State} state
 * @param {Data} data
 */
export function formatState(state, data) {
  /** @type {(from: State) => Record<string, string>} */
  const texts = (from) => ({
    ...from,
    metric: data.metrics[from.metric].name,
    range: from.range?.join("-") ?? "",
    invert: from.invert ? "1" : "",
    zoom: from.zoom.join("."),
    func: String(from.func),
  });
  const usual = texts(parseState("", data));
  const changed = Object.entries(texts(state)).filter(([key, value]) => value !== usual[key]);
  return `#${new URLSearchParams(changed)}`;
}
