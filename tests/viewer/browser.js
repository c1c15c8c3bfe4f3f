// Debian's Chromium, for the tests, the benchmark and the screenshot.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { TITLE_WIDTH } from "../../viewer/graphs/axis.js";

export function launch() {
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    // It contacts nothing but loopback.
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

export const VIEWPORT = { width: 1400, height: 860 };

/**
 * Clicks a box of the flame graph.
 * @param {import("playwright-core").Page} page
 * @param {number} row counted from the top of what is in sight
 * @param {number} share of the way across
 */
export async function clickBox(page, row, share) {
  const box = await page.locator("#flames canvas").boundingBox();
  await page.mouse.click(box.x + share * box.width, box.y + 19 * row + 9);
}

/**
 * The point of the timeline, or of the stack chart, that is a share of the way through its time.
 * @param {import("playwright-core").Page} page
 * @param {number} share
 * @param {number} y from the graph's top
 * @returns {Promise<[number, number]>}
 */
export async function pointInTime(page, share, y, graph = "#timeline") {
  const box = await page.locator(`${graph} canvas`).boundingBox();
  return [box.x + TITLE_WIDTH + share * (box.width - TITLE_WIDTH), box.y + y];
}

/**
 * Drags over the timeline, from one share of its time to another.
 * @param {import("playwright-core").Page} page
 * @param {number} from
 * @param {number} until
 */
export async function dragRange(page, from, until) {
  await page.mouse.move(...(await pointInTime(page, from, 30)));
  await page.mouse.down();
  await page.mouse.move(...(await pointInTime(page, until, 30)));
  await page.mouse.up();
}
