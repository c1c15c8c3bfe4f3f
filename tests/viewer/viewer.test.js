// The viewer in Chromium. Its numbers are checked against known stacks and against `sonde report`.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, afterEach, test } from "node:test";
import { clickBox, launch, VIEWPORT } from "./browser.js";

const TESTS = new URL("..", import.meta.url).pathname;
const folder = mkdtempSync(`${tmpdir()}/sonde-`);
const options = { cwd: folder, env: { PATH: process.env.PATH }, encoding: "utf8", stdio: "pipe" };
const sonde = (...words) => execFileSync(process.env.SONDE, words, options);
const report = (...words) => JSON.parse(sonde("report", "--json", ...words));
const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;
const browser = await launch();
let page;
let faults;

writeFileSync(
  `${folder}/known.folded`,
  "main;parse;read 300\nmain;parse 100\nmain;walk;walk;visit;walk;read 500\n[cut: no unwind info];read_[k] 100\n",
);

async function visit(url, settings = {}) {
  faults = [];
  page = await browser.newPage({ viewport: VIEWPORT, ...settings });
  page.setDefaultTimeout(60000);
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
  await page.goto(url);
  await painted();
}

/** A canvas whose size has changed is painted again in the frame after the next. */
const painted = () =>
  page.evaluate(async () => {
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
  });

function show(input, flags = [], fragment = "", settings = {}) {
  sonde("report", input, "-o", "page.html", ...flags);
  return visit(`file://${folder}/page.html${fragment}`, settings);
}

const textOf = (selector) => page.locator(selector).textContent();
const rowsOf = (selector) =>
  page
    .locator(`${selector} tbody tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
const address = () => page.evaluate(() => location.hash);
const press = async (...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};
const colorAt = async (row, share) => {
  await painted();
  return page.locator("#flames canvas").evaluate(
    (canvas, [y, x]) => {
      const copy = new OffscreenCanvas(1, 1).getContext("2d");
      copy.drawImage(canvas, -Math.round(x * canvas.width), -y);
      const pixel = copy.getImageData(0, 0, 1, 1).data;
      return pixel[3] === 0 ? "none" : pixel[2] > pixel[0] ? "cold" : "warm";
    },
    [19 * row + 2, share],
  );
};

async function assertTableIs(expected) {
  const rows = await rowsOf("#functions");
  assert.ok(rows.length > 2);
  for (const { function: name, library, self, total } of expected.functions.slice(0, 3)) {
    const row = rows.find((cells) => cells[4] === name && cells[5] === (library ?? ""));
    assert.deepEqual(
      [row[0], row[2]],
      [percent(self, expected.total), percent(total, expected.total)],
    );
  }
}

afterEach(async () => {
  await page.close();
  assert.deepEqual(faults, []);
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

test("zooming widens a box, keeps its numbers, and survives Back and a reload", async () => {
  await show("known.folded");
  assert.equal(await textOf("#cut"), "100 cut");
  assert.equal(await colorAt(3, 0.85), "none");
  await clickBox(page, 2, 0.7);
  assert.match(await textOf("#status"), /^400, 40.0% .* parse$/);
  assert.deepEqual([await colorAt(3, 0.7), await colorAt(3, 0.8)], ["warm", "none"]);
  await clickBox(page, 3, 0.1);
  await page.reload();
  assert.match(await textOf("#status"), /^300, 30.0% .* read$/);
  await page.goBack();
  await page.waitForFunction(() => document.getElementById("zoom").textContent === "parse");
  await press("Escape");
  assert.match(await textOf("#status"), /^1,000, 100.0% .* all$/);
});

test("a search counts each sample once, and text that is no regex is found too", async () => {
  await show("known.folded");
  await press("/");
  for (const [search, matched] of [
    ["walk", "500, 50.0%"],
    ["^(READ|parse)$", "400, 40.0%"],
    ["^(read|parse)$", "900, 90.0%"],
    ["[cut", "100, 10.0%"],
    ["parse", "400, 40.0%"],
  ]) {
    await page.locator("#search").fill(search);
    assert.equal(await textOf("#matched"), matched);
  }
  assert.deepEqual([await colorAt(2, 0.3), await colorAt(2, 0.7)], ["warm", "cold"]);
  assert.equal((await rowsOf("#functions")).length, 1);
});

test("the keys invert, move and zoom", async () => {
  await show("known.folded");
  await page.locator("#flames").focus();
  await press("i", "ArrowDown");
  assert.match(await textOf("#status"), /^800, 80.0% .* read$/);
  await press("ArrowDown", "ArrowRight", "Enter");
  assert.match(await textOf("#status"), /^300, 30.0% .* parse$/);
  assert.match(await address(), /invert=1&zoom=\d+\.\d+/);
});

test("the table sorts, and recursion counts once among callers and callees", async () => {
  await show("known.folded", [], "#tab=calls");
  const names = async () => (await rowsOf("#functions")).map((cells) => cells[4]);
  assert.deepEqual((await rowsOf("#functions"))[0], ["80.0%", "800", "80.0%", "800", "read", ""]);
  await page.getByRole("button", { name: "Total" }).click();
  assert.deepEqual((await names()).slice(0, 3), ["main", "read", "walk"]);
  await page.getByRole("button", { name: "Function", exact: true }).dblclick();
  assert.deepEqual((await names()).slice(0, 2), ["walk", "visit"]);
  await page.locator("#functions").getByText("walk").click();
  const calls = async (name) =>
    (await rowsOf(`[aria-label=${name}]`)).map((c) => `${c[2]} ${c[1]}`).sort();
  assert.deepEqual(await calls("Callers"), ["main 500", "visit 500", "walk 500"]);
  assert.deepEqual(await calls("Callees"), ["read 500", "visit 500", "walk 500"]);
});

test("a range and a metric give what the command gives", async () => {
  const profile = `${TESTS}samples/waits-v1.sonde`;
  await show(profile);
  assert.match(await textOf("#legend"), /native.*JIT.*waiting/);
  const box = await page.locator("#timeline canvas").boundingBox();
  await page.mouse.move(box.x + 0.25 * box.width, box.y + 30);
  await page.mouse.down();
  await page.mouse.move(box.x + 0.9 * box.width, box.y + 30);
  await page.mouse.up();
  const [, from, until] = /range=(\d+)-(\d+)/.exec(await address());
  const range = ["--time-range", `${from}us-${until}us`];
  const wall = report(profile, ...range);
  assert.ok(wall.total < 0.9 * report(profile).total);
  await assertTableIs(wall);
  await page.locator("#metric").selectOption("cpu");
  await assertTableIs(report(profile, ...range, "--metric", "cpu"));
  await page.locator("#range").click();
  await page.locator("#timeline").focus();
  await press("ArrowDown", "+", "ArrowLeft");
  const [, first, last] = /thread=t0&range=(\d+)-(\d+)/.exec(await address());
  // The middle half, moved back by a quarter of its length.
  assert.equal((last / first).toFixed(2), "5.00");
});

test("a heap shows its live memory over time, and its metrics", async () => {
  const profile = `${TESTS}samples/heap-v1.sonde`;
  await show(profile);
  const box = await page.locator("#timeline canvas").boundingBox();
  const seen = [];
  for (const quarter of [0.5, 1.5, 2.5, 3.5]) {
    await page.mouse.move(box.x + 190 + (quarter * (box.width - 190)) / 4, box.y + 40);
    seen.push(/(\d+)\.\d MiB live/.exec(await textOf("#tooltip"))[1]);
  }
  assert.deepEqual(seen, ["10", "40", "10", "30"]);
  await assertTableIs(report(profile));
  await page.locator("#metric").selectOption("peak-bytes");
  await assertTableIs(report(profile, "--metric", "peak-bytes"));
});

test("the tab of waits lists their kinds, and narrows the view to one", async () => {
  const profile = `${TESTS}samples/blocking-v1.sonde`;
  await show(profile, [], "#tab=waits");
  const kinds = (await rowsOf("[aria-label=Waits]")).map((cells) => cells[1]);
  assert.deepEqual(kinds.slice(0, 3), ["lock", "sleep", "poll"]);
  await page.locator("[aria-label=Waits]").getByText("sleep").click();
  await assertTableIs(report(profile, "--label", "wait=sleep"));
});

test("labels, threads and markers", async () => {
  const profile = `${TESTS}samples/labelled-v1.sonde`;
  await show(profile, [], "#tab=markers");
  assert.match(await textOf("#panel"), /GET \/cart/);
  await page.locator("#label").selectOption("route=/cart");
  await assertTableIs(report(profile, "--label", "route=/cart"));
  await page.close();

  const waits = `${TESTS}samples/waits-v1.sonde`;
  await show(waits);
  const { tid, name } = report(waits).threads[1];
  await page.locator("#thread").selectOption({ label: `\u2003${name} (${tid})` });
  await assertTableIs(report(waits, "--tid", String(tid)));
});

test("the server's page leads from a real program to its slow line", async () => {
  execFileSync("sh", ["-c", `cp ${TESTS}programs/split.c .; gcc -O2 -g -pthread split.c`], options);
  sonde("record", "./a.out", "0.1");
  const server = spawn(process.env.SONDE, ["load", "-P", "0", "profile.json.gz"], options);
  try {
    await visit(String((await once(server.stdout, "data"))[0]).trim());
    const { lines, total } = report("profile.json.gz");
    const text = readFileSync(`${folder}/split.c`, "utf8").split("\n")[lines[0].line - 1];
    const cells = await page.locator(".hottest td").allTextContents();
    assert.deepEqual(cells, [
      percent(lines[0].self, total),
      percent(lines[0].total, total),
      String(lines[0].line),
      text,
    ]);
    assert.match(text, /i < rounds/);
    const [line, panel] = await Promise.all(
      [".hottest", "#panel"].map((s) => page.locator(s).boundingBox()),
    );
    assert.ok(line.y > panel.y + 40 && line.y < panel.y + panel.height - 20);
    assert.match(await page.locator("#link").getAttribute("href"), /from-url.*symbolServer=/);
  } finally {
    server.kill();
  }
});

test("names stay text, in the page and in its address", async () => {
  const name = `</script><img src=x onerror=alert(1)>"'<!--`;
  writeFileSync(`${folder}/hostile.folded`, Buffer.from(`${name};\xff 1\n`, "latin1"));
  const junk = encodeURIComponent(name);
  await show(
    "hostile.folded",
    [],
    `#zoom=${junk}&func=99&thread=t9&range=2-1&tab=${junk}&sort=x&metric=x`,
  );
  assert.deepEqual(
    (await rowsOf("#functions")).map((cells) => cells[4]),
    ["\\xff", name],
  );
  await clickBox(page, 1, 0.5);
  assert.equal(await textOf("#zoom"), name);
  assert.equal(await page.locator("img").count(), 0);
});

test("it follows the system's theme until told otherwise", async () => {
  await show("known.folded", [], "", { colorScheme: "dark" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(21, 24, 29)");
  await press("t");
  await page.reload();
  assert.equal(await background(), "rgb(255, 255, 255)");
});

test("a profile without samples, and one that is very deep", async () => {
  writeFileSync(`${folder}/empty.folded`, "a 0\n");
  await show("empty.folded");
  assert.match(await textOf("#status"), /No sample/);
  await press("2", "3", "4", "i");
  assert.deepEqual(faults, []);
  await page.close();
  writeFileSync(`${folder}/deep.folded`, `${"a;b;".repeat(100000)}c 1\n`);
  await show("deep.folded", [], "#invert=1&tab=calls");
  assert.deepEqual(
    (await rowsOf("#functions")).map((cells) => cells[2]),
    ["100.0%", "100.0%", "100.0%"],
  );
});
