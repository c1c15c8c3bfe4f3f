// Debian's Chromium, for the tests, the benchmark and the screenshot.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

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
