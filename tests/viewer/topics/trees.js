// The call tree, and the callers and callees of one function.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, page, press, report, rowsOf, search, show, sonde, textOf } from "../page.js";
import { catalog, KNOWN } from "../profiles.js";

const treeRows = async () =>
  (await rowsOf("Call tree")).map((row) => `${row[4]} ${row[1]} ${row[3]}`.trim());
const count = (text) => Number(text.replace(/,/g, ""));

test("the call tree folds by key and by click, top down and bottom up", async () => {
  await show(KNOWN);
  await page.locator("#flames").focus();
  await press("e");
  const walk = ["walk 500", "walk 500", "visit 500", "walk 500", "read 500 500"];
  const cut = "[cut: no unwind info] 100";
  assert.deepEqual(await treeRows(), ["main 900", ...walk, "parse 400 100", cut]);
  await press("ArrowDown", "ArrowDown", "ArrowLeft", "ArrowDown", "ArrowRight", "ArrowRight");
  assert.deepEqual(await treeRows(), [
    "main 900",
    "walk 500",
    "parse 400 100",
    "read 300 300",
    cut,
  ]);
  assert.match(await textOf("#status"), /^300, 30.0% .* read$/);
  await page.locator("#tree .arrow").first().click();
  assert.deepEqual(await treeRows(), ["main 900", cut]);

  await press("i");
  const callers = ["walk 500", "visit 500", "walk 500", "walk 500", "main 500", "parse 300"];
  assert.deepEqual((await treeRows()).slice(0, 7), ["read 800 800", ...callers]);
  await search("parse");
  assert.deepEqual(await treeRows(), ["read 800 800", "parse 300", "parse 100 100"]);
});

test("callers and callees add up to the total of a recursive function, as in report", async () => {
  const [profile, ...flags] = catalog();
  await show(profile, flags, "#tab=calls");
  await choose("walk");
  const { total, self } = report(profile, ...flags).functions.find((it) =>
    /^walk/.test(it.function),
  );
  const sumOf = (rows, column) => rows.reduce((sum, row) => sum + count(row[column]), 0);
  const [callers, callees] = [await rowsOf("Callers"), await rowsOf("Callees")];
  assert.deepEqual([sumOf(callers, 1), sumOf(callers, 3), sumOf(callees, 1)], [total, self, total]);

  const text = sonde(
    "report",
    profile,
    ...flags,
    "-f",
    "callers",
    "--focus",
    "^walk",
    "--min-percent",
    "0",
  );
  const lines = text
    .split("\n")
    .map((line) => /^ *[\d.]+% +([\d,]+)( +)(\S+)/.exec(line))
    .filter(Boolean);
  const indent = lines[0][2].length;
  const first = lines.findIndex((it) => it[3] === "walk" && it[2].length === indent);
  const end = lines.findIndex((it, i) => i > first && it[2].length === indent);
  const direct = lines
    .slice(first, end < 0 ? undefined : end)
    .filter((it) => it[2].length === indent + 2);
  assert.deepEqual(
    callers.map((row) => [row[4], row[3]]),
    direct.map((it) => [it[3], it[1]]),
  );
  assert.deepEqual(
    callers.map((row) => row[4]),
    ["visit", "main"],
  );

  await page.locator("[aria-label=Callers]").focus();
  await press("ArrowDown", "Enter");
  assert.equal(await textOf("#panel .heading"), "visit(int)");
});
