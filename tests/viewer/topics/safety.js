// Names, addresses and shapes that could break the page.
import assert from "node:assert/strict";
import { test } from "node:test";
import { clickBox } from "../browser.js";
import { page, press, rowsOf, show, textOf, write } from "../page.js";
import { sample } from "../profiles.js";

/** Every key that does something, with each graph and tab on the way. */
const ALL_KEYS = [..."e2frmdlcwo3s4[]5+-6nigau1", "Escape"];

test("names stay text, in the page and in its address", async () => {
  const name = `</script><img src=x onerror=alert(1)>"'<!--`;
  const junk = encodeURIComponent(name);
  const keys = ["zoom", "tab", "trail", "graph", "folds", "waiter", "sort", "metric"];
  const fragment = `#${keys.map((key) => `${key}=${junk}`).join("&")}&func=99&thread=t9&range=2-1`;
  await show(write("hostile.folded", Buffer.from(`${name};\xff 1\n`, "latin1")), [], fragment);
  assert.deepEqual(
    (await rowsOf("Functions")).map((cells) => cells[4]),
    ["\\xff", name],
  );
  await clickBox(page, 1, 0.5);
  assert.equal(await textOf("#zoom"), name);
  await press("f");
  assert.equal(await page.locator("img").count(), 0);
});

test("a profile without samples, and one that is very deep", async () => {
  await show(write("empty.folded", "a 0\n"));
  assert.match(await textOf("#status"), /No sample/);
  await press(...ALL_KEYS);
  await show(write("deep.folded", `${"a;b;".repeat(100000)}c 1\n`), [], "#invert=1&tab=calls");
  const totals = (await rowsOf("Functions")).map((cells) => cells[2]);
  assert.deepEqual(totals, ["100.0%", "100.0%", "100.0%"]);
});

test("each stored format opens, and takes every key", async () => {
  for (const name of ["ruby-v1.sonde", "heap-v1.pb.gz", "waits-v70.json.gz", "blocking-v1.sonde"]) {
    await show(sample(name));
    assert.ok((await rowsOf("Functions")).length > 0);
    await page.locator("#flames").focus();
    await press(...ALL_KEYS);
  }
});
