// The page of `sonde diff`, against that command's own JSON.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  choose,
  colorAt,
  linesOf,
  page,
  pixelAt,
  press,
  rowsOf,
  serve,
  shell,
  sonde,
  textOf,
  open,
  write,
} from "../page.js";
import { catalog, recordBlocks } from "../profiles.js";

const diff = (...words) => JSON.parse(sonde("diff", "--json", ...words));
const rounded = (amount) => Math.round(amount).toLocaleString("en-US");

/** Three runs a side. All functions vary a little, `parse` grows and `cache` shrinks. */
function writeRuns() {
  const words = [];
  for (const [side, parse, cache] of [
    ["old", 2000, 2000],
    ["new", 4000, 1000],
  ]) {
    words.push(`--${side}`);
    for (const run of [0, 1, 2]) {
      const jitter = 7 * run + (side === "new" ? 5 : 0);
      const stacks = {
        "main;read;parse": parse,
        "main;cache": cache,
        "main;idle": 5000,
        "main;log;parse": 500,
      };
      const lines = Object.entries(stacks).map(([stack, count]) => `${stack} ${count + jitter}\n`);
      words.push(write(`${side}${run}.folded`, lines.join("")));
    }
  }
  return words;
}

test("the table has both sides and the marks of sonde diff, with real changes first", async () => {
  const runs = writeRuns();
  sonde("diff", ...runs, "-o", "diff.html");
  await open("diff.html");
  const rows = await rowsOf("Functions");
  assert.deepEqual(
    rows.slice(0, 2).map((row) => row[6]),
    ["parse", "cache"],
  );
  for (const [column, flags] of [
    [0, []],
    [3, ["--inclusive"]],
  ]) {
    for (const { function: name, amount } of diff(...runs, ...flags).functions) {
      const [before, after, change] = rows.find(({ title }) => title === name).slice(column);
      const expected = [rounded(amount.old), rounded(amount.new), amount.significant];
      assert.deepEqual([before, after, change.endsWith("*")], expected, name);
    }
  }
  await page.locator("#metric").selectOption("share");
  const shares = await rowsOf("Functions");
  for (const { function: name, share } of diff(...runs).functions) {
    const [before, , change] = shares.find(({ title }) => title === name);
    assert.deepEqual(
      [before, change.endsWith("*")],
      [`${(100 * share.old).toFixed(1)}%`, share.significant],
    );
  }
});

test("only real changes have colour, callers have both sides, and a transform voids a mark", async () => {
  await serve("diff", "--serve", ...writeRuns());
  // From the left: idle, read, cache and log.
  const colors = [];
  for (const [row, share] of [
    [2, 0.2],
    [3, 0.65],
    [2, 0.87],
  ])
    colors.push(await colorAt(row, share));
  assert.deepEqual(colors, ["grey", "red", "blue"]);
  await press("2");
  const callers = (await rowsOf("Callers")).map((row) => [row[6], ...row.slice(0, 3)]);
  assert.deepEqual(callers, [
    ["read", "2,007", "4,012", "+2,005"],
    ["log", "507", "512", "+5"],
  ]);
  await press("m");
  const read = (await rowsOf("Functions")).find(({ title }) => title === "read");
  assert.deepEqual([read[2], read[5]], ["+2,005 ?", "+2,005 *"]);
});

test("source shows both sides, and each version of a changed file by itself", async () => {
  const [profile, ...flags] = catalog();
  shell("mkdir first; cp catalog.cpp first/; g++ -g -DEXTRA_BLOCKS=900 first/catalog.cpp -o more");
  sonde(
    "diff",
    profile,
    recordBlocks("./more", "more.json.gz"),
    ...flags,
    "--embed-source",
    "-o",
    "diff.html",
  );
  await open("diff.html");
  assert.equal(await textOf("#subject"), "index_titles");
  const [[before, after, line, text]] = await linesOf(".hottest");
  assert.deepEqual([before, after], ["100", "1,000"]);
  assert.match(text, /The hot line/);

  shell(`sed -i '1i //' catalog.cpp
    g++ -g -DEXTRA_BLOCKS=900 catalog.cpp -o more`);
  try {
    recordBlocks("./more", "more.json.gz");
    const folders = ["--source-dir", "first", "--source-dir", "."];
    sonde(
      "diff",
      profile,
      "more.json.gz",
      ...flags,
      "--embed-source",
      ...folders,
      "-o",
      "diff.html",
    );
  } finally {
    shell("cp first/catalog.cpp .");
  }
  await open("diff.html");
  await choose("index_titles");
  const hotLines = (await linesOf(".source .line[title]")).filter((it) => it[3] === text);
  assert.deepEqual(hotLines, [
    ["100", "", line, text],
    ["", "1,000", String(Number(line) + 1), text],
  ]);
});

test("a recursive culprit is strong from its outermost call on, and its source says Total", async () => {
  const words = Object.entries({ old: 1000, new: 4000 }).flatMap(([side, count]) => [
    `--${side}`,
    ...[0, 1, 2].map((run) => write(`${side}${run}.folded`, `main;fib;fib;fib ${count + run}\n`)),
  ]);
  sonde("diff", ...words, "-o", "diff.html");
  await open("diff.html");
  const greens = [];
  for (const row of [1, 2, 4]) greens.push((await pixelAt("#flames", 0.5, 19 * row + 3))[1]);
  assert.ok(greens[1] < greens[0]);
  assert.equal(greens[1], greens[2]);
  assert.deepEqual(await linesOf(".listing-head .line"), [["Old total", "New total", ""]]);
});

test("a comparison without source text names its own server", async () => {
  const [profile, ...flags] = catalog();
  sonde("diff", profile, profile, ...flags, "-o", "diff.html");
  await open("diff.html");
  await choose("index_titles");
  assert.match(await textOf(".listing-head p"), /or use sonde diff --serve/);
});
