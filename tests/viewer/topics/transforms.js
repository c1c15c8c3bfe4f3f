// Transforms, against the filters of `sonde report` and against stacks that are rewritten here.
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

/** What each key does to one stack. Nothing drops its samples. */
const REWRITES = {
  f: (stack, name) => stack.includes(name) && stack,
  d: (stack, name) => !stack.includes(name) && stack,
  r: (stack, name) => stack.includes(name) && stack.slice(stack.indexOf(name)),
  m: (stack, name) =>
    stack.some((it) => it !== name) ? stack.filter((it) => it !== name) : ["[hidden]"],
  c: (stack, name) =>
    stack.includes(name)
      ? [...stack.slice(0, stack.indexOf(name)), ...stack.slice(stack.lastIndexOf(name))]
      : stack,
};

test("each transform works on what those before it have left", async () => {
  let seed = 1;
  const random = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const recorded = Array.from({ length: 400 }, () => ({
    stack: Array.from({ length: 1 + random(9) }, () => `fn_${"abcdefg"[random(7)]}`),
    count: 1 + random(20),
  }));
  const folded = (rows) => rows.map(({ stack, count }) => `${stack.join(";")} ${count}\n`).join("");
  await show(write("random.folded", folded(recorded)));
  for (const steps of ["ca mb cc rd ce", "ma cb dc mb", "fa rb cb mc dd"]) {
    let rows = recorded;
    for (const [key, letter] of steps.split(" ")) {
      await page.locator("#functions").getByText(`fn_${letter}`).click();
      await press(key);
      rows = rows
        .map(({ stack, count }) => ({ stack: REWRITES[key](stack, `fn_${letter}`), count }))
        .filter(({ stack }) => stack);
      await assertTableIs(report(write("rewritten.folded", folded(rows))));
    }
    await press(...steps.split(" ").fill("u"));
  }
});
