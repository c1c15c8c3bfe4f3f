import { colorName } from "./data.js";
import { byId, element } from "./dom.js";
import { TABS } from "./state.js";
import { countText, durationText, momentText } from "./text.js";
/** @import {View} from "./view.js" */

/** Beyond this, a chooser would be of no use. The timeline and the URL reach the rest. */
const MOST_CHOICES = 5000;

/** The header, the toolbar and the keys that work everywhere. */
export class Controls {
  /** @type {HTMLInputElement} */
  #search = byId("search");
  /** @type {HTMLInputElement} */
  #invert = byId("invert");

  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const { data } = view;
    document.title = `${data.title} \u00b7 Sonde`;
    byId("title").textContent = byId("title").title = data.title;
    Object.assign(byId("link"), { href: data.link, hidden: data.link === "" });
    this.#fillChips();
    this.#fillChoosers();
    const used = new Set(view.stacks.category);
    data.categories.forEach((name, category) => {
      const swatch = element("i", "");
      swatch.style.background = `var(--${colorName(name)})`;
      const item = element("li", "", swatch, name === "jit" ? "JIT" : name);
      if (used.has(category)) byId("legend").append(item);
    });
    this.#search.oninput = () => view.update({ search: this.#search.value });
    this.#invert.onchange = () => this.#toggleInversion();
    byId("range").onclick = () => view.update({ range: undefined });
    byId("zoom").onclick = () => view.update({ zoom: [] });
    byId("theme").onclick = () => this.#toggleTheme();
    byId("show-keys").onclick = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
    addEventListener("keydown", (event) => this.#press(event));
    matchMedia("(prefers-color-scheme: dark)").onchange = () => view.notify();
  }

  #fillChips() {
    const { samples, duration, lost, cut } = this.view.data;
    const length = duration > 0 ? ` in ${durationText(1000 * duration)}` : "";
    byId("totals").textContent = `${countText(samples)} samples${length}`;
    for (const [id, count] of Object.entries({ lost, cut })) {
      byId(id).textContent = `${countText(count)} ${id}`;
      byId(id).classList.toggle("warning", count > 0);
    }
    for (const id of ["totals", "lost", "cut"]) {
      byId(id).onclick = () => this.view.update({ tab: "summary" });
    }
  }

  #fillChoosers() {
    const { view } = this;
    const { metrics, threads, processes, labelSets } = view.data;
    /** @type {(id: string, choices: string[][], choose: (value: string) => void) => void} */
    const fill = (id, choices, choose) => {
      /** @type {HTMLSelectElement} */
      const chooser = byId(id);
      for (const [text, value] of choices.slice(0, MOST_CHOICES))
        chooser.add(new Option(text, value));
      chooser.onchange = () => choose(chooser.value);
    };
    const metricChoices = metrics.map(({ name }, index) => [name, String(index)]);
    fill("metric", metricChoices, (metric) => view.update({ metric: Number(metric) }));

    const groups = processes.map((title, index) => [[`Process ${title}`, `p${index}`]]);
    threads.forEach(({ title, process }, i) => groups[process].push([`\u2003${title}`, `t${i}`]));
    const threadChoices = groups.filter((group) => group.length > 1).flat();
    fill("thread", [["All threads", ""], ...threadChoices], (thread) => view.update({ thread }));

    const labels = [...new Set(labelSets.flat().map((label) => label.join("=")))].sort();
    const labelChoices = labels.map((label) => [label, label]);
    fill("label", [["All labels", ""], ...labelChoices], (label) => view.update({ label }));
    byId("label").hidden = labels.length === 0 && view.state.label === "";
  }

  #toggleInversion() {
    this.view.update({ invert: !this.view.state.invert, zoom: [] });
  }

  #toggleTheme() {
    this.view.update({ theme: this.view.theme === "dark" ? "light" : "dark" });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { view } = this;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":modal")) return;
    if (event.target === this.#search) {
      if (event.key === "Enter" || (event.key === "Escape" && !view.state.search)) {
        byId("flames").focus();
      }
      return;
    }
    if (event.target instanceof HTMLSelectElement) return;
    /** @type {Partial<Record<string, () => void>>} */
    const actions = {
      "/": () => this.#search.select(),
      "?": () => byId("show-keys").click(),
      i: () => this.#toggleInversion(),
      t: () => this.#toggleTheme(),
      escape: () => {
        if (view.state.zoom.length > 0) view.update({ zoom: [] });
        else view.update(view.state.search ? { search: "" } : { range: undefined });
      },
      ...Object.fromEntries(TABS.map((tab, i) => [i + 1, () => view.update({ tab })])),
    };
    const action = actions[event.key.toLowerCase()];
    if (action) event.preventDefault();
    action?.();
  }

  render() {
    const { view } = this;
    const { state, zoomed, matchedWeight: matched } = view;
    document.documentElement.dataset.theme = view.theme;
    for (const id of /** @type {const} */ (["metric", "thread", "label"])) {
      /** @type {HTMLSelectElement} */ (byId(id)).value = String(state[id]);
    }
    if (this.#search.value !== state.search) this.#search.value = state.search;
    this.#invert.checked = state.invert;
    byId("matched").textContent =
      matched === undefined ? "" : `${view.amount(matched)}, ${view.share(matched)}`;
    byId("range").hidden = !state.range;
    const [from, until] = state.range ?? [0, 0];
    byId("range").textContent = `${durationText(1000 * (until - from))} from ${momentText(from)}`;
    byId("zoom").hidden = !zoomed.parent;
    byId("zoom").textContent = view.nameWithin(zoomed.func, 40);
  }
}
