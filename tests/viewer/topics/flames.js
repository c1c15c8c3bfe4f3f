// The flame graph, the table, and the browser's history.
import assert from "node:assert/strict";
import { test } from "node:test";
import { withoutScopes } from "../../../viewer/parts/text.js";
import { clickBox } from "../browser.js";
import { address, colorAt, page, painted, press, rowsOf, show, textOf, write } from "../page.js";
import { catalog, KNOWN } from "../profiles.js";

const topOf = (selector) => page.locator(selector).evaluate((part) => part.scrollTop);

test("zooming widens a box, keeps its numbers, and survives Back and a reload", async () => {
  await show(KNOWN);
  assert.equal(await textOf("#cut"), "100 cut");
  assert.equal(await colorAt(3, 0.85), "none");
  await clickBox(page, 2, 0.7);
  assert.match(await textOf("#status"), /^400, 40.0% .* parse$/);
  assert.deepEqual([await colorAt(3, 0.7), await colorAt(3, 0.8)], ["yellow", "none"]);
  await clickBox(page, 3, 0.1);
  await page.reload();
  assert.match(await textOf("#status"), /^300, 30.0% .* read$/);
  await page.goBack();
  await page.locator("#zoom:text-is('parse')").waitFor();
  await press("Escape");
  assert.equal(await colorAt(3, 0.85), "none");
  assert.match(await textOf("#status"), /^400, 40.0% in all its calls .* parse$/);
});

test("a double click zooms into the box under its first click, and hides the tooltip", async () => {
  await show(write("tall.folded", "a;b;c;d;e;f;g;h;i;j 1\nz 1\n"));
  const box = await page.locator("#flames canvas").boundingBox();
  await page.mouse.dblclick(box.x + 100, box.y + 19 * 6 + 9);
  assert.equal(await textOf("#zoom"), "f");
  assert.ok(await page.locator("#tooltip").isHidden());
  assert.equal(await textOf("#totals"), "2 samples");
});

test("the keys invert, move and zoom", async () => {
  await show(KNOWN);
  await page.locator("#flames").focus();
  await press("i", "ArrowDown");
  assert.match(await textOf("#status"), /^800, 80.0% .* read$/);
  await press("ArrowDown", "ArrowRight", "Enter");
  assert.match(await textOf("#status"), /^300, 30.0% .* parse$/);
  await address(/invert=1&zoom=\d+\.\d+/);
  await page.locator("#metric").focus();
  await press("Escape");
  assert.equal(await page.locator("#zoom").count(), 0);
});

test("Back and a reload restore the cursor and the scrolling, and the table follows", async () => {
  const names = Array.from({ length: 60 }, (_, depth) => `f${depth}`);
  await show(write("long.folded", `${names.join(";")} 1\n`));
  assert.equal(await textOf("#totals"), "1 sample");
  await page.locator("#flames").focus();
  await press(...Array(40).fill("ArrowDown"));
  const place = async () => [
    await textOf("#status"),
    await topOf("#flames"),
    await topOf("#functions"),
  ];
  const before = await place();
  assert.match(before[0], /f39$/);
  assert.ok(before[1] > 0 && before[2] > 0);
  assert.match(await textOf("#functions [aria-current]"), /f39/);
  // The page keeps its place a moment after it has changed.
  await page.waitForFunction(([, flames, functions]) => {
    const { cursor, tops } = history.state;
    return cursor.length === 40 && tops.flames === flames && tops.functions === functions;
  }, before);
  await page.reload();
  assert.deepEqual(await place(), before);
  await press("i");
  assert.equal(await topOf("#flames"), 0);
  await page.goBack();
  await page.locator("#invert[aria-pressed=false]").waitFor();
  assert.deepEqual(await place(), before);
});

test("the table sorts", async () => {
  await show(KNOWN);
  const names = async () => (await rowsOf("Functions")).map((cells) => cells[4]);
  assert.deepEqual((await rowsOf("Functions"))[0], ["80.0%", "800", "80.0%", "800", "read", ""]);
  await page.locator("#functions").getByRole("button", { name: "Total" }).click();
  assert.deepEqual((await names()).slice(0, 3), ["main", "read", "walk"]);
  await page.getByRole("button", { name: "Function" }).click();
  await press("Enter");
  assert.deepEqual((await names()).slice(0, 2), ["walk", "visit"]);
});

test("at 960 pixels names have most of the table, and no two instances read the same", async () => {
  const [profile, ...flags] = catalog();
  await show(profile, flags, "", { viewport: { width: 960, height: 720 } });
  const name = await page.locator("#functions .rows .wide").first().boundingBox();
  assert.ok(name.width > 250);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 960);
  const rows = await rowsOf("Functions");
  const shown = rows.map((row) => row[4]);
  assert.ok(shown.includes("Shelf<int>::fill") && shown.includes("Shelf<std::string>::fill"));
  assert.equal(new Set(shown).size, new Set(rows.map(({ title }) => title)).size);
  await press("a");
  for (const row of await rowsOf("Functions")) assert.equal(row[4], row.title);
});

test("a narrow box drops a name's scopes, and never a part of the name itself", () => {
  for (const [name, shown] of [
    ["Matrix::operator/=", "operator/="],
    ["std::map<a::b, c::d>::operator std::string", "operator std::string"],
    ["github.com/lib/pq.Open", "pq.Open"],
    ["Integer#/", "Integer#/"],
    ["a::sort<b::c>", "sort<b::c>"],
  ]) {
    assert.equal(withoutScopes(name, 3), shown);
  }
  assert.equal(withoutScopes("app::Matrix::at", 10), "Matrix::at");
});

test("it follows the system's theme until told otherwise", async () => {
  await show(KNOWN, [], "", { colorScheme: "dark" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(21, 24, 29)");
  await press("t");
  await address(/theme=light/);
  await page.reload();
  await painted();
  assert.equal(await background(), "rgb(255, 255, 255)");
});
