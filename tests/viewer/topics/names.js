// Names that do not fit.
import assert from "node:assert/strict";
import { test } from "node:test";
import { nameWithin } from "../../../viewer/parts/names.js";
import { page, show, write } from "../page.js";

test("a box keeps what tells the instances of a template apart", () => {
  const names = ["int", "long"].flatMap((type) => [
    `std::sort<__normal_iterator<${type}*>>`,
    `std::allocator_traits<allocator<${type}>>::allocate`,
  ]);
  const bare = names.map((name) => name.replace(/<.*>/, ""));
  const view = {
    data: { functions: { bare } },
    state: {},
    nameOf: (func) => names[func],
    memo: (name, inputs, compute) => compute(),
  };
  assert.deepEqual(
    names.map((_, func) => nameWithin(view, func, 20)),
    ["std::sort<…int*>>", "<…int…>::allocate", "std::sort<…long*>>", "<…long…>::allocate"],
  );
  assert.equal(nameWithin(view, 0, 80), names[0]);
  assert.equal(nameWithin(view, 1, 10), "allocate");
});

test("a row keeps what tells the instances of a template apart in sight", async () => {
  const lines = ["int", "long"].map((type) => `sort<${"wrapper_".repeat(20)}<${type}>>::run 1\n`);
  await show(write("instances.folded", lines.join("")));
  const shown = await page.locator("#functions :is(.rest, .member)").evaluateAll((parts) =>
    parts.map((part) => {
      const [own, cell] = [part, part.parentElement].map((it) => it.getBoundingClientRect());
      return own.right <= cell.right && part.scrollWidth <= own.width + 1 && part.textContent;
    }),
  );
  assert.deepEqual(shown.sort(), ["::run", "::run", "int>>", "long>>"]);
});
