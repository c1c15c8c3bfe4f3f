import assert from "node:assert/strict";
import { test } from "node:test";
import { pointInTime } from "../browser.js";
import { page, report, show, tooltipAt } from "../page.js";
import { assertTableIs, sample } from "../profiles.js";

test("a heap shows its live memory over time, and its metrics", async () => {
  const profile = sample("heap-v1.sonde");
  await show(profile);
  const seen = [];
  for (const quarter of [0.5, 1.5, 2.5, 3.5]) {
    const lines = await tooltipAt(...(await pointInTime(page, quarter / 4, 40)));
    seen.push(/(\d+)\.\d MiB live/.exec(lines[1])[1]);
  }
  assert.deepEqual(seen, ["10", "40", "10", "30"]);
  await assertTableIs(report(profile));
  await page.locator("#metric").selectOption("peak-bytes");
  await assertTableIs(report(profile, "--metric", "peak-bytes"));
});
