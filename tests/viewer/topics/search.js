import assert from "node:assert/strict";
import { test } from "node:test";
import { colorAt, page, press, report, rowsOf, search, show, textOf, write } from "../page.js";
import { catalog, KNOWN, percent } from "../profiles.js";

const foundNames = async () => (await rowsOf("Functions")).map((row) => row[4]).sort();

test("a search counts each sample once, and colours what it finds", async () => {
  await show(KNOWN);
  assert.equal(await search("walk"), "500, 50.0% in 1 function");
  assert.equal(await search("[cut"), "100, 10.0% in 1 function");
  assert.equal(await search("^(read|parse)$"), "No match. For a regex, press Alt+R.");
  await press("Alt+r");
  assert.equal(await search("^(READ|parse)$"), "400, 40.0% in 1 function");
  assert.equal(await search("^(read|parse)$"), "900, 90.0% in 2 functions");
  assert.match(await search("(read"), /^This is no pattern: /);
  await search("parse");
  assert.deepEqual([await colorAt(2, 0.3), await colorAt(2, 0.7)], ["faded", "purple"]);
});

test("text is taken literally, in the spelling that a C++ programmer types", async () => {
  const [profile, ...flags] = catalog();
  await show(profile, flags);
  const { total } = report(profile, ...flags);
  for (const [text, blocks] of [
    ["Matrix::operator()", 10],
    ["matrix::operator[] ", 20],
    ["matrix::operator+", 30],
    ["operator +=", 40],
    ["operator|", 50],
    ["operator||", 60],
  ]) {
    const isOwn = (name) => name.startsWith("Matrix");
    await search(text);
    assert.deepEqual(
      (await rowsOf("Functions")).filter((row) => isOwn(row[4])).map((row) => row[3]),
      [String(blocks)],
      text,
    );
  }
  assert.equal(await search("operator|"), `50, ${percent(50, total)} in 1 function`);
  await search("std::vector<int>");
  assert.ok((await foundNames()).some((name) => name.startsWith("std::vector<int>::push_back")));
  await search("Shelf::fill");
  assert.deepEqual(await foundNames(), ["Shelf<int>::fill", "Shelf<std::string>::fill"]);
  await search("Shelf<std::string>");
  assert.deepEqual(await foundNames(), ["Shelf<std::string>::fill"]);

  await press("Alt+r");
  assert.equal(await search("matrix::\\S+"), `280, ${percent(280, total)} in 7 functions`);
  const focused = report(profile, ...flags, "--focus", "string.*construct|vector.*insert").total;
  assert.ok((await search(".*string.*construct.*|.*vector.*insert")).startsWith(`${focused}, `));
});

test("a regex that never ends leaves the page working", async () => {
  await show(write("slow.folded", `${"a".repeat(200)}! 1\nquick 3\n`), [], "#regex=1");
  await page.locator("#search").fill("(a+)+$");
  await page.locator("#invert").click();
  assert.equal(await page.locator("#invert").getAttribute("aria-pressed"), "true");
  assert.match(await textOf("#matched"), /^Searching/);
  assert.equal(await search("qu.ck"), "3, 75.0% in 1 function");
});

test("a match that is too narrow to see has a stripe, and keys lead to it", async () => {
  await show(
    write("narrow.folded", "main;wide 100000\nmain;inner;needle_one 2\nmain;needle_two 1\n"),
  );
  await search("needle");
  assert.equal(await colorAt(1, 0.0005, 1), "purple");
  assert.notEqual(await colorAt(1, 0.0005, 15), "purple", "it would cover underscores");
  await press("Enter");
  assert.match(await textOf("#status"), /^2, .* needle_one$/);
  assert.equal(await colorAt(3, 0.5), "purple");
  await press("n");
  assert.match(await textOf("#status"), /^1, .* needle_two$/);
  await press("Shift+N");
  assert.match(await textOf("#status"), /needle_one$/);
});

test("Back undoes all that was typed in one go, and stays on the page", async () => {
  await show(KNOWN);
  await press("/", ..."parse");
  assert.equal(await textOf("#matched"), "400, 40.0% in 1 function");
  await page.goBack();
  await page.waitForFunction(() => document.getElementById("search").value === "");
  assert.equal((await foundNames()).length, 7);
});

test("Rust's methods and qualified types are found as they are written in source", async () => {
  const names = [
    "<app::Square as app::Shape>::area",
    "<alloc::vec::Vec<T,A> as core::ops::Drop>::drop",
    "<app::Circle>::radius",
    "app::<impl core::fmt::Debug for app::Point>::fmt",
    "greet(std::string const&, int)",
    "join(int, std::vector<char const*> const&)",
    "read<*const u8>",
  ];
  await show(write("spelled.folded", names.map((name) => `${name} 1\n`).join("")));
  for (const [text, ...found] of [
    ["Square::area", 0],
    ["Shape::area", 0],
    ["Vec::drop", 1],
    ["Circle::radius", 2],
    ["Point::fmt", 3],
    ["const std::string&", 4],
    ["int, const std::vector<const char *> &", 5],
    ["const u8", 6],
    ["Square::radius"],
  ]) {
    await search(text);
    const titles = (await rowsOf("Functions")).map((row) => row.title);
    assert.deepEqual(
      titles,
      found.map((index) => names[index]),
      text,
    );
  }
});
