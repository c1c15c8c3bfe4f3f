// The timeline, the stack chart, labels, markers and waits.
import assert from "node:assert/strict";
import { test } from "node:test";
import { layOutWaits } from "../../../viewer/graphs/chart_layout.js";
import { durationText } from "../../../viewer/parts/text.js";
import { dragRange, pointInTime } from "../browser.js";
import { address, page, press, report, rowsOf, show, textOf, tooltipAt } from "../page.js";
import { assertTableIs, sample, timedProfile } from "../profiles.js";

/** The point at the title of a track that is in sight. */
async function trackTitle(row, x = 100) {
  const box = await page.locator("#timeline").boundingBox();
  return [box.x + x, box.y + 18 + 24 * row + 12];
}
const trackAt = async (row) => tooltipAt(...(await trackTitle(row)));

test("a range, a metric and a thread give what the command gives", async () => {
  const profile = sample("waits-v1.sonde");
  await show(profile);
  assert.match(await textOf("#legend"), /native.*JIT.*waiting/);
  await dragRange(page, 0.1, 0.9);
  const [, from, until] = await address(/range=(\d+)-(\d+)/);
  const range = ["--time-range", `${from}us-${until}us`];
  const wall = report(profile, ...range);
  assert.ok(wall.total < 0.9 * report(profile).total);
  await assertTableIs(wall);
  const { name, tid, total } = wall.threads[0];
  const [title, , amount] = await trackAt(0);
  assert.deepEqual([title, amount], [`${name} (${tid})`, durationText(total)]);
  await page.locator("#metric").selectOption("cpu");
  await assertTableIs(report(profile, ...range, "--metric", "cpu"));

  await page.locator("#range").click();
  await page.locator("#metric").selectOption("wall");
  await page.locator("#thread").selectOption({ label: `\u2003${name} (${tid})` });
  await assertTableIs(report(profile, "--tid", String(tid)));
  await page.mouse.click(...(await trackTitle(-0.9)));
  assert.equal(await textOf("#chosen-thread"), `${name} (${tid})`);
  await page.locator("#timeline").focus();
  await press("+", "ArrowLeft");
  await page.reload();
  const [, first, last] = await address(/range=(\d+)-(\d+)/);
  // The middle half, moved back by a quarter of its length.
  assert.equal((last / first).toFixed(2), "5.00");
});

test("processes are ranked by what is chosen, fold, and are scrolled to", async () => {
  const stacks = (count) => Array(count).fill("main;work");
  const small = Array.from({ length: 30 }, (_, i) => ({
    process: `cc file${i}.c`,
    pid: i + 1,
    stacks: stacks(20),
  }));
  small[7].stacks = stacks(40);
  const pool = Array(8).fill({ process: "link --threads 8", pid: 99, stacks: stacks(10) });
  await show(timedProfile([...small, ...pool]));
  assert.deepEqual(await trackAt(0), ["link --threads 8 (99)", "8 threads", "80.0 ms"]);
  assert.deepEqual(await trackAt(1), ["cc file7.c (8)", "1 thread", "40.0 ms"]);
  await page.mouse.click(...(await trackTitle(0, 10)));
  assert.deepEqual(await trackAt(1), ["worker 30 (1030)", "in link --threads 8 (99)", "10.0 ms"]);
  await page.locator("#timeline").focus();
  await press("ArrowDown", " ");
  assert.equal((await trackAt(1))[0], "cc file7.c (8)");
  await page.locator("#chosen-thread").click();
  await dragRange(page, 0.6, 0.99);
  assert.equal((await trackAt(0))[0], "cc file7.c (8)");

  await page.locator("#thread").selectOption({ label: "Process cc file29.c (30)" });
  const box = await page.locator("#timeline").boundingBox();
  assert.equal((await tooltipAt(box.x + 100, box.y + box.height - 12))[0], "cc file29.c (30)");
});

test("the stack chart has each call at its time, with its exact weight", async () => {
  const phases = [
    ["main;load", 1000],
    ["main;solve;step", 3000],
    ["main;load", 1000],
  ];
  const stacks = phases.flatMap(([stack, count]) => Array(count).fill(stack));
  await show(timedProfile([{ process: "app", pid: 1, stacks }]), [], "#graph=chart");
  const pointAt = (share, depth) => pointInTime(page, share, 21 + 19 * depth + 9, "#chart");
  const boxAt = async (share, depth) =>
    (await tooltipAt(...(await pointAt(share, depth)))).slice(0, 3);
  assert.deepEqual(await boxAt(0.5, 0), ["main", "5.00 s of cpu", "in the 5.00 s from 0 s"]);
  for (const [share, name] of [
    [0.19, "load"],
    [0.21, "solve"],
    [0.79, "solve"],
    [0.81, "load"],
  ]) {
    assert.equal((await boxAt(share, 1))[0], name);
  }
  assert.deepEqual(await boxAt(0.1, 2), []);
  await page.mouse.dblclick(...(await pointAt(0.5, 2)));
  const [, from, until] = await address(/range=(\d+)-(\d+)/);
  // A pixel is over 4 ms wide.
  assert.ok(Math.abs(from - 1e6) < 5000 && Math.abs(until - 4e6) < 5000);
  assert.equal(await textOf("#subject"), "step");
});

test("a label chooses samples and markers as --label does, also in the stack chart", async () => {
  const profile = sample("labelled-v1.sonde");
  await show(profile, ["--label", "route=/cart"], "#tab=markers");
  const expected = await rowsOf("Markers");
  await show(profile, [], "#tab=markers");
  assert.ok((await rowsOf("Markers")).length > expected.length);
  await page.locator("#label").selectOption("route=/cart");
  await assertTableIs(report(profile, "--label", "route=/cart"));
  assert.deepEqual(await rowsOf("Markers"), expected);
  await page.locator("[aria-label=Markers]").getByText("GET /cart").click();
  await press("s");
  const [marker] = await tooltipAt(...(await pointInTime(page, 0.5, 27, "#chart")));
  assert.match(marker, /GET \/cart/);
});

test("kinds of wait narrow the view, and a waiter leads to what it waited for", async () => {
  const profile = sample("blocking-v1.sonde");
  await show(profile, [], "#tab=waits");
  const kinds = (await rowsOf("Waits")).filter((row) => row[2] !== "(running)");
  assert.deepEqual(
    kinds.slice(0, 3).map((row) => row[2]),
    ["lock", "sleep", "poll"],
  );
  assert.equal(kinds[0][1], durationText(report(profile, "--label", "wait=lock").total));
  const sleep = page.locator("[aria-label=Waits]").getByText("sleep", { exact: true });
  await sleep.click();
  await assertTableIs(report(profile, "--label", "wait=sleep"));
  await sleep.click();
  await page.getByRole("button", { name: "Hide idle" }).click();
  await assertTableIs(report(profile, "--hide-idle"));
  await page.locator("#idle").click();

  const [[, time, waiter]] = await rowsOf("Waiters");
  await page.locator("[aria-label=Waiters] .rows .row").first().click();
  const cause = report(profile, "--waiter", `^${waiter}$`);
  assert.equal(time, durationText(cause.total));
  await assertTableIs(cause);
  assert.equal(await textOf("#waiter"), `What ${waiter} waited for, in any thread`);
});

test("a wait lies over its stack in the chart, and a click on it shows its cause", async () => {
  const profile = sample("blocking-v1.sonde");
  await show(profile, [], "#graph=chart&label=wait%3Dlock&hideIdle=1");
  let point;
  let lines = [];
  for (let share = 0.3; lines.length < 3 && share < 1; share += 0.02) {
    point = await pointInTime(page, share, 27, "#chart");
    lines = await tooltipAt(...point);
  }
  assert.equal(lines[0], "Waiting: lock");
  const [, waiter] = /^In (\S+)\. Click/.exec(lines[2]);
  const below = [];
  for (let depth = 0; depth < 6; depth++)
    below.push((await tooltipAt(point[0], point[1] + 22 + 19 * depth))[0]);
  assert.ok(below.includes(waiter));
  await page.mouse.click(...point);
  const [, from, until] = await address(/waiter=\d+&range=(\d+)-(\d+)/);
  const thread = await textOf("#chosen-label");
  assert.match(thread, /^waiting-thread=/);
  const filters = [
    "--waiter",
    `^${waiter}$`,
    "--label",
    thread,
    "--hide-idle",
    "--time-range",
    `${from}us-${until}us`,
  ];
  await assertTableIs(report(profile, ...filters));
});

test("a wait is drawn on both sides of a sample that lies within it", () => {
  // In milliseconds, it waits from 0 to 20 and from 20 to 40, and has a sample from 29.9 to 30.
  const thread = {
    time: [20000, 30000, 40000],
    values: [
      [20e6, 1e5, 20e6],
      [0, 1e5, 0],
    ],
    stack: [1, 2, 1],
    labels: [],
  };
  const metrics = ["wall", "cpu"].map((name) => ({ name, unit: "nanoseconds" }));
  const view = { data: { metrics, labelSets: [[]] }, selection: { hasRow: () => true } };
  const waitsIn = (first, last) =>
    layOutWaits(view, thread, { first, last, scale: 1 }).map(({ from, until }) => [from, until]);
  assert.deepEqual(waitsIn(0, 40000), [
    [0, 29900],
    [30000, 40000],
  ]);
  assert.deepEqual(waitsIn(22000, 25000), [[22000, 29900]]);
});
