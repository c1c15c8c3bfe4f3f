// The page's model without a browser: random trails, against stacks that are rewritten one by one.
import assert from "node:assert/strict";
import { test } from "node:test";
import { parseData } from "../../../viewer/data/data.js";
import { Costs } from "../../../viewer/model/costs.js";
import { Selection } from "../../../viewer/model/selection.js";
import { Stacks } from "../../../viewer/model/stacks.js";
import { applyStep } from "../../../viewer/model/transforms.js";
import { CallNode } from "../../../viewer/model/tree.js";
import { parseState } from "../../../viewer/state/state.js";
import { sonde, write } from "../page.js";

const NAMES = [..."abcdefgh"];
const libraryOf = (name) => (name < "d" ? "first" : "second");

/** What each step makes of one stack. A stack that is dropped becomes false. */
const REWRITES = {
  focus: (stack, name) => stack.includes(name) && stack,
  drop: (stack, name) => !stack.includes(name) && stack,
  root: (stack, name) => stack.includes(name) && stack.slice(stack.indexOf(name)),
  merge: (stack, name) =>
    stack.some((it) => it !== name) ? stack.filter((it) => it !== name) : ["[hidden]"],
  library: (stack, name) =>
    stack.filter(
      (it, i) =>
        i === 0 || [it, stack[i - 1]].some((other) => libraryOf(other) !== libraryOf(name)),
    ),
  recursion: (stack, name) =>
    stack.includes(name)
      ? [...stack.slice(0, stack.indexOf(name)), ...stack.slice(stack.lastIndexOf(name))]
      : stack,
};

function dataOf(rows) {
  const text = rows.map(({ stack, count }) => `${stack.join(";")} ${count}\n`).join("");
  const html = sonde("report", write("random.folded", text), "-f", "html");
  return parseData(/id="data">(.*?)<\/script>/s.exec(html)[1]);
}

/** Sums the rows' counts by each of the keys that `keysOf` gives a stack. */
function sumBy(rows, keysOf) {
  const sums = new Map();
  for (const { stack, count } of rows) {
    for (const key of new Set(keysOf(stack))) sums.set(key, (sums.get(key) ?? 0) + count);
  }
  return sums;
}

const prefixesOf = (stack) => stack.map((_, depth) => stack.slice(0, depth + 1).join());

test("each transform works on what those before it have left, in the table and in both trees", () => {
  let seed = 1;
  const random = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const recorded = Array.from({ length: 150 }, () => ({
    stack: Array.from({ length: 1 + random(9) }, () => NAMES[random(NAMES.length)]),
    count: 1 + random(20),
  }));
  const data = dataOf(recorded);
  const { name } = data.functions;
  data.functions.library = name.map(libraryOf);
  const listTree = (node) =>
    node.children.flatMap((child) => [
      [child.path.map((it) => name[it]).join(), child.weight],
      ...listTree(child),
    ]);
  const kinds = [...Object.keys(REWRITES), "recursion", "merge"];

  for (let trial = 0; trial < 100; trial++) {
    let [shape, rows] = [{ stacks: Stacks.of(data) }, recorded];
    for (let step = 0; step < 6; step++) {
      const [kind, chosen] = [kinds[random(kinds.length)], NAMES[random(NAMES.length)]];
      shape = applyStep(data, shape, { kind, func: name.indexOf(chosen) });
      rows = rows
        .map(({ stack, count }) => ({ stack: REWRITES[kind](stack, chosen), count }))
        .filter(({ stack }) => stack);
      const costs = new Costs(
        shape.stacks,
        new Selection(data, parseState("", data), shape.kept).weigh().byStack,
      );
      const { self, total } = costs.by(data.frames.func, name.length);
      const byName = (sums) =>
        new Map(name.map((it, func) => [it, sums[func]]).filter(([, sum]) => sum));
      assert.deepEqual(
        byName(self),
        sumBy(rows, (stack) => stack.slice(-1)),
      );
      assert.deepEqual(
        byName(total),
        sumBy(rows, (stack) => stack),
      );
      assert.deepEqual(new Map(listTree(new CallNode(costs, false))), sumBy(rows, prefixesOf));
      const inverted = sumBy(rows, (stack) => prefixesOf([...stack].reverse()));
      assert.deepEqual(new Map(listTree(new CallNode(costs, true))), inverted);
    }
  }
});

test("a column keeps small and huge numbers exactly", () => {
  const counts = Array.from({ length: 700 }, (_, i) =>
    i % 300 === 7 ? 2 ** 50 + i : i < 400 ? 1 + i : 5,
  );
  const data = dataOf(counts.map((count, i) => ({ stack: [`f${i}`], count })));
  assert.deepEqual([...data.threads[0].values[0]].sort(), counts.sort());
});
