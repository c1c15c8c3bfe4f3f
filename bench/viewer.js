// Times a page of the viewer in Chromium, each step up to the frame that shows its answer.
// Usage: node viewer.js PAGE LOADS. It prints the median first paint, and each kind's slowest step.
import assert from "node:assert/strict";
import { clickBox, dragRange, launch, VIEWPORT } from "../tests/viewer/browser.js";

/** Runs in the page. A timer that is set in a frame's callback fires once that has been painted. */
function watch() {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const measure = async (since) => {
    let isAnswered = false;
    while (!isAnswered) {
      await new Promise(requestAnimationFrame);
      isAnswered = !document.getElementById("matched").textContent.startsWith("Searching");
    }
    await new Promise((done) => setTimeout(done));
    return performance.now() - since;
  };
  addEventListener(
    "DOMContentLoaded",
    () => (window.latest = painted().then(() => performance.now())),
  );
  for (const type of ["keydown", "pointerup", "beforeinput"]) {
    addEventListener(type, (event) => (window.latest = measure(event.timeStamp)), true);
  }
}

/** Yields the kind of each step, after it has taken the step. */
async function* takeSteps(page) {
  const press = (key) => page.keyboard.press(key);
  for (const isInverted of [false, true]) {
    for (const share of [0.01, 0.3, 0.6]) {
      for (const row of [2, 0]) yield (await clickBox(page, row, share), "zoom");
    }
    await press("Escape");
    yield (await press("i"), isInverted ? "upright" : "invert");
  }
  for (const [from, until] of [
    [0.01, 0.99],
    [0.3, 0.7],
    [0.5, 0.54],
    [0.45, 0.5],
  ]) {
    yield (await dragRange(page, from, until), "range");
  }
  yield (await press("Escape"), "range");

  for (const search of ["method_123", "app", "vector<int>"]) {
    yield (await page.locator("#search").fill(search), "search");
  }
  yield (await press("Alt+r"), "search");
  yield (await page.locator("#search").fill(".*Component1.*method_\\d+7"), "search");
  yield (await press("Escape"), "search");

  await page.locator("#functions").focus();
  for (const key of "frmdlc") {
    yield (await press("ArrowDown"), "choice");
    yield (await press(key), "transform");
    yield (await press("u"), "transform");
  }
  for (const key of "mdcm") yield (await press(key), "transform");
  for (const key of "esg") yield (await press(key), "graph");
}

const browser = await launch();
const paints = [];
const slowest = {};
for (let load = Number(process.argv[3]); load > 0; load--) {
  const page = await browser.newPage({ viewport: VIEWPORT });
  page.on("pageerror", (error) => process.emit("uncaughtException", error));
  await page.addInitScript(watch);
  await page.goto(`file://${process.argv[2]}`);
  paints.push(await page.evaluate("latest"));
  for await (const kind of load === 1 ? takeSteps(page) : []) {
    const time = await page.evaluate("latest");
    assert.match(await page.locator("#matched").textContent(), /^$|functions?$/);
    slowest[kind] = Math.max(slowest[kind] ?? 0, time);
  }
  await page.close();
}
await browser.close();
const paint = paints.sort((a, b) => a - b)[paints.length >> 1];
for (const [kind, time] of Object.entries({ paint, ...slowest })) console.log(`${kind}_ms ${time}`);
