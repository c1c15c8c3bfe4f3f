// What the user has chosen, which lives in the URL's fragment.
/** @import {Data} from "../data/data.js" */
/** @import {Step, StepKind} from "../model/transforms.js" */

/**
 * @typedef {object} State
 * @property {number} metric
 * @property {string} thread "" for all, "pN" for a process or "tN" for a thread
 * @property {string} label "KEY=VALUE", or "" for all
 * @property {boolean} hideIdle
 * @property {number} waiter a function whose waits alone count in the metric blocking, or -1
 * @property {[number, number] | undefined} range
 * @property {Step[]} trail
 * @property {string} graph
 * @property {boolean} invert
 * @property {string} search
 * @property {boolean} regex
 * @property {number[]} zoom functions from the root down
 * @property {number} func -1 for the hottest
 * @property {string} sort a column; "-" before it reverses its usual order
 * @property {string} tab
 * @property {number[]} folds the processes that are folded or unfolded against the default
 * @property {boolean} fullNames
 * @property {string} theme "" to follow the system
 */

export const TABS = ["source", "calls", "markers", "summary", "waits", "assembly"];
export const GRAPHS = ["flames", "tree", "chart"];
const STEP_FORM = /^(focus|root|merge|drop|library|recursion|own)(\d+)$/;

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
  /** @type {(key: string) => string[]} */
  const list = (key) => values.get(key)?.split(".") ?? [];
  /** @type {(digits: string) => number} */
  const funcOf = (digits) => (parseInt(digits) < data.functions.name.length ? Number(digits) : -1);
  const named = data.metrics.findIndex(({ name }) => name === values.get("metric"));
  const metric = named >= 0 ? named : data.metric;
  const thread = text("thread", /^[pt]\d+$/);
  const choices = data.comparison ? [] : thread[0] === "p" ? data.processes : data.threads;
  const [from, until] = text("range", /^\d+-\d+$/)
    .split("-")
    .map(Number);
  const trail = list("trail").map((step) => {
    const [, kind, digits] = STEP_FORM.exec(step) ?? [];
    return { kind: /** @type {StepKind} */ (kind), func: funcOf(digits) };
  });
  const graphs = GRAPHS.filter((graph) => graph !== "chart" || data.duration > 0);
  return {
    metric,
    thread: Number(thread.slice(1)) < choices.length ? thread : "",
    label: values.get("label") ?? "",
    hideIdle: values.has("hideIdle"),
    waiter: data.metrics[metric].name === "blocking" ? funcOf(text("waiter", /^\d+$/)) : -1,
    range: from < until && from < data.duration ? [from, until] : undefined,
    trail: trail.filter(({ func }) => func >= 0),
    graph: graphs.find((graph) => graph === values.get("graph")) ?? GRAPHS[0],
    invert: values.has("invert"),
    search: values.get("search") ?? "",
    regex: values.has("regex"),
    zoom: list("zoom").map(Number),
    func: funcOf(text("func", /^\d+$/)),
    sort: text("sort", /^-?(self|total|name|library)$/) || "self",
    tab: TABS.find((tab) => tab === values.get("tab")) ?? TABS[0],
    folds: list("folds").map(Number),
    fullNames: values.has("fullNames"),
    theme: text("theme", /^(light|dark)$/),
  };
}

/** @param {Step[]} trail */
export function formatTrail(trail) {
  return trail.map(({ kind, func }) => `${kind}${func}`).join(".");
}

/**
 * @param {State} state
 * @param {Data} data
 */
export function formatState(state, data) {
  /** @type {(from: State) => Record<string, unknown>} */
  const texts = (from) => ({
    ...from,
    metric: data.metrics[from.metric].name,
    range: from.range?.join("-") ?? "",
    trail: formatTrail(from.trail),
    zoom: from.zoom.join("."),
    folds: from.folds.join("."),
  });
  const usual = texts(parseState("", data));
  const changed = Object.entries(texts(state))
    .filter(([key, value]) => value !== usual[key])
    .map(([key, value]) => [key, value === true ? "1" : String(value)]);
  return `#${new URLSearchParams(changed)}`;
}
