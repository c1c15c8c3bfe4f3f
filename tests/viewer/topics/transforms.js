// Transforms in the page, against the filters of `sonde report`.
import assert from "node:assert/strict";
import { test } from "node:test";
import { address, choose, page, press, report, rowsOf, show, textOf, write } from "../page.js";
import { assertTableIs, catalog, KNOWN } from "../profiles.js";

const trail = () => page.locator("#trail .chip").allTextContents();

test("focus, merge and own code give what the filters of report give", async () => {
  const [profile, ...flags] = catalog();
  const filtered = (...filters) => report(profile, ...flags, ...filters);
  await show(profile, flags);
  assert.match(await textOf("#trail output"), /^All /);
  await assertTableIs(filtered());
  await choose("walk");
  await press("f");
  await assertTableIs(filtered("--focus", "^walk"));
  await choose("visit");
  await page.getByRole("button", { name: "Merge" }).click();
  await assertTableIs(filtered("--focus", "^walk", "--hide", "^visit"));
  assert.deepEqual(await trail(), ["Focus on walk", "Merge visit"]);
  assert.match(await textOf("#trail output"), /^Filtered /);

  await page.getByRole("button", { name: "Focus on walk" }).click();
  await page.locator("#own").click();
  await address(/trail=merge\d+\.own/);
  await page.reload();
  await assertTableIs(filtered("--hide", "^visit", "--hide-path", "^/usr/|^/lib"));
  await press("u", "u");
  await assertTableIs(filtered());
});

test("a collapsed library keeps only the calls that enter it", async () => {
  const [profile, ...flags] = catalog();
  await show(profile, flags);
  const inLibc = async () => (await rowsOf("Functions")).filter((row) => row[5] === "libc.so.6");
  const before = await inLibc();
  assert.ok(before.length > 1);
  await page.locator("#search").fill("__libc_start");
  await page.locator("#functions .rows .row").first().click({ button: "right" });
  await page.locator("#menu").getByText("Library", { exact: true }).click();
  await page.locator("#search").fill("");
  assert.deepEqual(await trail(), ["Collapse libc.so.6"]);
  assert.deepEqual(
    await inLibc(),
    before.filter((row) => /^__libc_start_main/.test(row[4])),
  );
});

test("a page says which filters it was written with", async () => {
  await show(KNOWN, ["--focus", "parse"]);
  assert.deepEqual(await trail(), ["--focus parse"]);
  assert.equal(await textOf("#trail output"), "Filtered samples: 400");
});

test("the keys drop, make a root and collapse a recursion", async () => {
  await show(KNOWN);
  for (const [name, key, left] of [
    [
      "walk",
      "c",
      "main;parse;read 300\nmain;parse 100\nmain;walk;read 500\n[cut: no unwind info];read_[k] 100",
    ],
    ["main", "r", "main;parse;read 300\nmain;parse 100\nmain;walk;read 500"],
    ["parse", "d", "main;walk;read 500"],
  ]) {
    await choose(name);
    await press(key);
    await assertTableIs(report(write("left.folded", left)));
  }
});
