// The command, one page in Chromium, and ways to read that page. Any error in it fails the test.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, afterEach } from "node:test";
import { launch, VIEWPORT } from "./browser.js";

export const TESTS = new URL("..", import.meta.url).pathname;
export const folder = mkdtempSync(`${tmpdir()}/sonde-`);
const options = { cwd: folder, env: { PATH: process.env.PATH }, encoding: "utf8", stdio: "pipe" };
const browser = await launch();
const faults = [];
/** A new page for each test would take most of their time. */
export const page = await browser.newPage();
let visits = 0;

page.setDefaultTimeout(120000);
// The page gives a regex up after 10 s, which must not depend on how busy the machine is.
await page.addInitScript(() => {
  const start = window.setTimeout;
  window.setTimeout = (run, delay) => (delay >= 10000 ? 0 : start(run, delay));
});
page.on("console", (message) => faults.push(message.text()));
page.on("pageerror", (error) => faults.push(error.stack));
page.on("dialog", (dialog) => faults.push(dialog.message()));
page.on("request", (request) => {
  const url = request.url();
  if (!request.isNavigationRequest() && !url.startsWith("blob:")) faults.push(url);
});

export const shell = (command) => execFileSync("sh", ["-ec", command], options);
export const sonde = (...words) => execFileSync(process.env.SONDE, words, options);
export const report = (...words) => JSON.parse(sonde("report", "--json", ...words));
export const write = (name, content) => (writeFileSync(`${folder}/${name}`, content), name);

async function visit(url, { viewport = VIEWPORT, colorScheme = "light" } = {}) {
  await page.setViewportSize(viewport);
  await page.emulateMedia({ colorScheme });
  await page.goto(url);
  await painted();
}

/** The query makes it a new address, so that the browser loads it even if it has the same name. */
export function open(name, fragment = "", settings = {}) {
  return visit(`file://${folder}/${name}?${visits++}${fragment}`, settings);
}

export function show(input, flags = [], fragment = "", settings = {}) {
  sonde("report", input, "-o", "page.html", ...flags);
  return open("page.html", fragment, settings);
}

/** Visits the page that a command serves. */
export async function serve(...words) {
  const server = spawn(process.env.SONDE, [...words, "-P", "0"], options);
  try {
    await visit(String((await once(server.stdout, "data"))[0]).trim());
  } finally {
    server.kill();
  }
}

/** A canvas whose size has changed is painted again in the frame after the next. */
export const painted = () =>
  page.evaluate(async () => {
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
  });

export const textOf = (selector) => page.locator(selector).textContent();

export async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Waits until the page's address has a pattern, and returns the match. */
export async function address(pattern) {
  await page.waitForFunction((source) => new RegExp(source).test(location.hash), pattern.source);
  return pattern.exec(await page.evaluate(() => location.hash));
}

/** Searches, and returns what the page says that it has found. */
export async function search(text) {
  await page.locator("#search").fill(text);
  await page.locator("#matched:not(:has-text('Searching'))").waitFor({ state: "attached" });
  return textOf("#matched");
}

/** Chooses a function by a search for its name, and leaves the focus in the table. */
export async function choose(name) {
  await search(name);
  await page.locator("#functions").getByText(name, { exact: true }).first().click();
  await press("Escape");
}

/** All rows of a list, as the texts of their cells. `title` has a row's full name. */
export async function rowsOf(label) {
  const rows = await page.locator(`[role=grid][aria-label="${label}"]`).evaluate((list) => {
    const found = new Map();
    const start = list.scrollTop;
    const scrollTo = (top) => ((list.scrollTop = top), list.dispatchEvent(new Event("scroll")));
    for (let top = 0; top < list.scrollHeight; top += list.clientHeight) {
      scrollTo(top);
      for (const row of list.querySelectorAll(".rows .row")) {
        const cells = [...row.children].map((cell) => cell.textContent);
        found.set(row.ariaRowIndex, [cells, row.querySelector(".wide").title]);
      }
    }
    scrollTo(start);
    return [...found.values()];
  });
  return rows.map(([cells, title]) => Object.defineProperty(cells, "title", { value: title }));
}

/** The lines of the source or the assembly, as their two figures, their number and their text. */
export const linesOf = (selector) =>
  page
    .locator(selector)
    .evaluateAll((lines) =>
      lines.map((line) =>
        [...line.querySelectorAll(".figure, .place, .text")].map((it) => it.textContent),
      ),
    );

/** The red, green, blue and alpha of a canvas at a share of its width. */
export async function pixelAt(graph, share, y) {
  await painted();
  return page.locator(`${graph} canvas`).evaluate(
    (canvas, [x, top]) => {
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy.drawImage(canvas, -Math.round(x * canvas.width), -top);
      return [...copy.getImageData(0, 0, 1, 1).data];
    },
    [share, y],
  );
}

/** The hue at the top of a box of the flame graph. */
export async function colorAt(row, share, y = 3) {
  const [red, green, blue, alpha] = await pixelAt("#flames", share, 19 * row + y);
  if (alpha < 100) return alpha === 0 ? "none" : "faded";
  if (Math.max(red, green, blue) - Math.min(red, green, blue) < 15) return "grey";
  if (green < red && green < blue) return "purple";
  return blue > red ? "blue" : green - blue > 40 ? "yellow" : "red";
}

export async function tooltipAt(x, y) {
  await page.mouse.move(x, y);
  return page.locator("#tooltip:not([hidden]) div").allTextContents();
}

afterEach(() => assert.deepEqual(faults.splice(0), []));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});
