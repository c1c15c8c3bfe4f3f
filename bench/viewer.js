// Times a page of the viewer in Chromium, each step up to the frame that shows it.
// Usage: node viewer.js PAGE
import { clickBox, launch, VIEWPORT } from "../tests/viewer/browser.js";

/** Runs in the page. A timer that is set in a frame's callback fires once that has been painted. */
function watch() {
  /** @type {(since: number) => Promise<number>} */
  const untilPainted = (since) =>
    new Promise((done) =>
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - since))),
    );
  const keep = (/** @type {Promise<number>} */ latest) => Object.assign(window, { latest });
  addEventListener("DOMContentLoaded", () => keep(untilPainted(0)));
  addEventListener("click", (event) => keep(untilPainted(event.timeStamp)));
}

const browser = await launch();
/** @type {number[]} */
const paints = [];
/** @type {number[]} */
const zooms = [];
for (const fragment of ["", "", "", "", "#invert=1"]) {
  const page = await browser.newPage({ viewport: VIEWPORT });
  await page.addInitScript(watch);
  await page.goto(`file://${process.argv[2]}${fragment}`);
  paints.push(await page.evaluate("latest"));
  for (const share of [0.01, 0.3, 0.6]) {
    for (const row of [2, 0]) {
      const before = await page.evaluate("location.hash");
      await clickBox(page, row, share);
      if (before !== (await page.evaluate("location.hash")))
        zooms.push(await page.evaluate("latest"));
    }
  }
  await page.close();
}
await browser.close();
const paint = paints.sort((a, b) => a - b)[paints.length >> 1];
console.log(`paint_ms ${paint} zoom_ms ${Math.max(...zooms)} zooms ${zooms.length}`);
