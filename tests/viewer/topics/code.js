// Source and assembly.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  choose,
  folder,
  linesOf,
  open,
  page,
  press,
  report,
  serve,
  shell,
  show,
  sonde,
  textOf,
} from "../page.js";
import { catalog, percent, timedProfile } from "../profiles.js";

test("the server's page leads from a real program to its costliest line", async () => {
  const [profile, ...flags] = catalog();
  await serve("load", profile, ...flags);
  const { lines, total } = report(profile, ...flags);
  const { self, total: withCalls, line } = lines[0];
  const text = readFileSync(`${folder}/catalog.cpp`, "utf8").split("\n")[line - 1];
  assert.match(text, /new char/);
  const expected = [percent(self, total), percent(withCalls, total), String(line), text];
  assert.deepEqual(await linesOf(".hottest"), [expected]);
  const [row, pane] = await Promise.all(
    [".hottest", ".source"].map((it) => page.locator(it).boundingBox()),
  );
  assert.ok(row.y > pane.y + 20 && row.y < pane.y + pane.height - 20);
  assert.match(await page.locator("#link").getAttribute("href"), /from-url.*symbolServer=/);
});

test("source is there for every metric, marks its gaps, and keeps its numbers in sight", async () => {
  const [profile] = catalog();
  await show(profile, ["--embed-source"], "", { viewport: { width: 960, height: 720 } });
  await page.locator("#metric").selectOption("alloc-objects");
  await choose("index_titles");
  assert.match(await textOf(".source"), /The hot line/);
  const moved = await page.locator(".source").evaluate((pane) => {
    const left = () => pane.querySelector(".hottest .place").getBoundingClientRect().left;
    const before = left();
    pane.scrollLeft = 100;
    return [pane.scrollLeft, left() - before];
  });
  assert.deepEqual(moved, [100, 0]);
  await page.locator("#search").fill("vector<int>::_M_realloc_insert");
  await page.locator("#functions .rows .row").first().click();
  assert.match(
    await page.locator(".source .gap").first().textContent(),
    /^lines 1 to \d+ are left out$/,
  );
});

test("without text the page gives the true reason, and it warns of a newer file", async () => {
  const [profile, ...flags] = catalog();
  await show(profile, flags);
  assert.match(await textOf(".listing-head p"), /write this page with --embed-source/);
  shell(`mkdir -p src build; cp catalog.cpp src/; cd build; g++ -g ../src/catalog.cpp -o catalog
    ${process.env.SONDE} record --heap --heap-interval 1 --rate 0 ./catalog
    ${process.env.SONDE} report profile.json.gz --metric alloc-objects --embed-source -o ../elsewhere.html`);
  await open("elsewhere.html");
  assert.match(await textOf(".listing-head p"), /not shown: .* Give --source-dir/);
  shell("touch -d tomorrow src/catalog.cpp");
  await show("build/profile.json.gz", [...flags, "--embed-source", "--source-dir", "src"]);
  assert.match(await textOf(".listing-head .warning"), /newer than the program/);
});

test("assembly has the costs of sonde annotate, beside its source", async (context) => {
  const [profile, ...flags] = catalog();
  await show(profile, [...flags, "--embed-source"]);
  await choose("walk");
  await press("6");
  if (/SONDE_WITH_LLVM/.test(await textOf(".assembly"))) return context.skip("built without LLVM");
  const { total } = report(profile, ...flags);
  const { instructions } = JSON.parse(sonde("annotate", "walk", profile, ...flags, "--json"));
  const expected = instructions.map((it) => [
    percent(it.self, total),
    percent(it.self + it.calls, total),
    it.address.replace("0x", ""),
    it.text,
  ]);
  assert.deepEqual(await linesOf(".assembly .line[data-line]"), expected);
  const most = Math.max(...instructions.map((it) => it.self));
  assert.equal((await linesOf(".assembly .hottest"))[0][0], percent(most, total));

  await page.locator(".source").getByText("delete new volatile int").click();
  const related = (await linesOf(".assembly .related")).filter(([self]) => self !== "");
  assert.deepEqual(
    related.map(([self]) => self),
    [percent(42, total)],
  );
  assert.match(await textOf(".assembly .related[title] .remark"), /<operator new/);
});

test("the page opens at a function that has lines", async () => {
  const stacks = ["main;read", "main;read", "main;work"];
  await show(
    timedProfile([{ process: "app", pid: 1, stacks, lines: { main: 3, "main;work": 9 } }]),
  );
  assert.match(await textOf("#subject"), /^work/);
});

test("a narrow window leaves most of the assembly's pane to the instructions", async (context) => {
  const [profile, ...flags] = catalog();
  const viewport = { width: 960, height: 720 };
  await show(profile, [...flags, "--embed-source"], "#tab=assembly", { viewport });
  if (/SONDE_WITH_LLVM/.test(await textOf(".assembly"))) return context.skip("built without LLVM");
  for (const name of [".source", ".assembly"]) {
    const pane = await page.locator(name).boundingBox();
    const margin = await page.locator(`${name} .hottest .margin`).boundingBox();
    assert.ok(margin.width < 0.45 * pane.width, name);
  }
});
