import assert from "node:assert/strict";
import { test } from "node:test";
import { TITLE_WIDTH } from "../../../viewer/graphs/axis.js";
import { dragRange, pointInTime } from "../browser.js";
import { address, page, report, shell, show, textOf, tooltipAt, write } from "../page.js";
import { assertTableIs, recordBlocks, sample } from "../profiles.js";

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

test("a hump shows what made it, and a moment what was live, as --time-range does", async () => {
  const profile = sample("heap-v1.sonde");
  const assertRangeIs = async (metric) => {
    const [, from, until] = await address(/range=(\d+)-(\d+)/);
    const expected = report(profile, "--metric", metric, "--time-range", `${from}us-${until}us`);
    await assertTableIs(expected);
    return Math.round(expected.total / 2 ** 20);
  };
  for (const [from, until, size] of [
    [0.1, 0.6, 40],
    [0.6, 0.95, 30],
  ]) {
    await show(profile);
    await dragRange(page, from, until);
    assert.equal(await assertRangeIs("peak-bytes"), size);
    assert.match(await textOf("#range"), /^The peak in /);
  }
  await show(profile);
  await page.mouse.click(...(await pointInTime(page, 0.375, 40)));
  assert.equal(await assertRangeIs("live-bytes"), 40);
  assert.match(await textOf("#range"), /^Live at /);
  await page.locator("#metric").selectOption("live-objects");
  await assertRangeIs("live-objects");
  await page.mouse.click(100, (await pointInTime(page, 0, 40))[1]);
  assert.equal(await page.locator("#chosen-thread").count(), 0);

  await show(sample("heap-v70.json.gz"));
  await dragRange(page, 0.1, 0.95);
  assert.match(await textOf("#range"), /^Allocated in /);
});

const PEAKS_IN_TURN = `
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            void* volatile block = malloc(i < 2 ? 8 << 20 : 576);
            free(block);
            return 0;
        }
        wait(0);
    }
}`;

test("a heap without a leak opens at its peaks, names both of their sums, and has one scale", async () => {
  shell(`gcc ${write("peaks.c", PEAKS_IN_TURN)} -o peaks`);
  await show(recordBlocks("./peaks", "peaks.json.gz"));
  assert.equal(
    await textOf("#trail output"),
    "All peak-bytes, each process at its own peak: 16.0 MiB",
  );
  await assertTableIs(report("peaks.json.gz", "--metric", "peak-bytes"));
  // For each track, the rows of pixels that its bars reach.
  const heights = await page.locator("#timeline canvas").evaluate((canvas, left) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", {
      willReadFrequently: true,
    });
    copy.drawImage(canvas, 0, 0);
    const isUsed = (y) => copy.getImageData(left, y, canvas.width - left, 1).data.some(Boolean);
    return [0, 1, 2].map(
      (track) => [...Array(17).keys()].filter((y) => isUsed(64 + 24 * track + y)).length,
    );
  }, TITLE_WIDTH);
  assert.deepEqual(heights, [17, 17, 1]);
});
