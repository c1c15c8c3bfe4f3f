import { byId } from "./dom.js";
import { counted, countText, durationText } from "./text.js";
/** @import {View} from "../state/view.js" */

/** Beyond this, a chooser would be of no use. The timeline and the URL reach the rest. */
const MOST_CHOICES = 5000;

/**
 * @param {string} id
 * @param {string[][]} choices the text and the value of each
 * @param {(value: string) => void} choose
 */
function fillChooser(id, choices, choose) {
  /** @type {HTMLSelectElement} */
  const chooser = byId(id);
  for (const [text, value] of choices.slice(0, MOST_CHOICES)) chooser.add(new Option(text, value));
  chooser.onchange = () => choose(chooser.value);
}

/** The title, the counts of samples, and the choosers of metric, thread and label. */
export class Header {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    const { data } = view;
    document.title = `${data.title} \u00b7 Sonde`;
    document.body.classList.toggle("comparison", Boolean(data.comparison));
    byId("title").textContent = byId("title").title = data.title;
    Object.assign(byId("link"), { href: data.link, hidden: data.link === "" });
    byId("theme").onclick = () => view.update({ theme: view.theme === "dark" ? "light" : "dark" });
    byId("show-keys").onclick = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
    matchMedia("(prefers-color-scheme: dark)").onchange = () => view.notify();
    this.#fillChips();
    this.#fillChoosers();
  }

  #fillChips() {
    const { samples, duration, lost, cut, comparison } = this.view.data;
    const length = duration > 0 ? ` in ${durationText(1000 * duration)}` : "";
    byId("totals").textContent = comparison?.summary[0] ?? `${counted(samples, "sample")}${length}`;
    for (const [id, count] of Object.entries({ lost, cut })) {
      byId(id).textContent = `${countText(count)} ${id}`;
      byId(id).classList.toggle("warning", count > 0);
      byId(id).hidden = Boolean(comparison);
    }
    for (const id of ["totals", "lost", "cut"]) {
      byId(id).onclick = () => this.view.update({ tab: "summary" });
    }
  }

  #fillChoosers() {
    const { view } = this;
    const { metrics, threads, processes, labelSets, comparison } = view.data;
    const metricChoices = metrics.map(({ name }, index) => [name, String(index)]);
    fillChooser("metric", metricChoices, (metric) => view.update({ metric: Number(metric) }));

    const groups = processes.map(({ title }, index) => ({
      choices: [[`Process ${title}`, `p${index}`]],
      weight: 0,
    }));
    threads.forEach(({ title, process }, index) => {
      groups[process].choices.push([`\u2003${title}`, `t${index}`]);
      groups[process].weight += view.weights.byThread[index];
    });
    const ranked = groups.sort((a, b) => b.weight - a.weight).flatMap(({ choices }) => choices);
    fillChooser("thread", [["All threads", ""], ...ranked], (thread) => view.update({ thread }));
    byId("thread").hidden = Boolean(comparison);

    // A waiter's label is a whole stack. The tab of waits offers those.
    const pairs = labelSets.flat().filter(([key]) => key !== "waiter");
    const labels = [...new Set(pairs.map((label) => label.join("=")))].sort();
    const labelChoices = [["All labels", ""], ...labels.map((label) => [label, label])];
    fillChooser("label", labelChoices, (label) => view.update({ label }));
    byId("label").hidden = labels.length === 0;
  }

  render() {
    const { state, theme } = this.view;
    document.documentElement.dataset.theme = theme;
    for (const id of /** @type {const} */ (["metric", "thread", "label"])) {
      /** @type {HTMLSelectElement} */ (byId(id)).value = String(state[id]);
    }
  }
}
