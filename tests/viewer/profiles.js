// The profiles that the tests look at, and the comparison of the page with `sonde report`.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { amountText } from "../../viewer/parts/text.js";
import { folder, rowsOf, shell, sonde, TESTS, write } from "./page.js";

export const sample = (name) => `${TESTS}samples/${name}`;
export const percent = (part, whole) => (part ? `${((100 * part) / whole).toFixed(1)}%` : "");

export const KNOWN = write(
  "known.folded",
  "main;parse;read 300\nmain;parse 100\nmain;walk;walk;visit;walk;read 500\n[cut: no unwind info];read_[k] 100\n",
);

/** Records every block that a program allocates. */
export function recordBlocks(program, output) {
  sonde("record", "--heap", "--heap-interval", "1", "--rate", "0", "-o", output, program);
  return output;
}

/** The arguments that show tests/programs/catalog.cpp by its number of blocks. */
export function catalog() {
  if (!existsSync(`${folder}/catalog.json.gz`)) {
    shell(`cp ${TESTS}programs/catalog.cpp .; g++ -g catalog.cpp -o catalog`);
    recordBlocks("./catalog", "catalog.json.gz");
  }
  return ["catalog.json.gz", "--metric", "alloc-objects"];
}

/**
 * Writes a Firefox profile. A thread is its process's name and id, and the stack that it has in
 * each millisecond, as "root;leaf". `lines` has the line of the leaf for some stacks.
 * @param {{process: string, pid: number, stacks: string[], lines?: Record<string, number>}[]} threads
 */
export function timedProfile(threads) {
  const tables = threads.map(({ process, pid, stacks, lines = {} }, index) => {
    const prefixes = stacks.flatMap((stack) =>
      [...stack.matchAll(/;|$/g)].map((end) => stack.slice(0, end.index)),
    );
    const paths = [...new Set(prefixes)];
    const rows = [...paths.keys()];
    const parentOf = (path) => paths.indexOf(path.split(";").slice(0, -1).join(";"));
    const { length } = rows;
    return {
      ...{ name: `worker ${index}`, processName: process, pid: String(pid), tid: 1000 + index },
      stringArray: paths.map((path) => path.split(";").at(-1)),
      funcTable: {
        length,
        name: rows,
        fileName: paths.map((path, row) => (lines[path] ? row : null)),
      },
      frameTable: { length, func: rows, line: paths.map((path) => lines[path] ?? null) },
      stackTable: {
        length,
        frame: rows,
        prefix: paths.map((it) => (parentOf(it) < 0 ? null : parentOf(it))),
      },
      samples: {
        length: stacks.length,
        stack: stacks.map((stack) => paths.indexOf(stack)),
        time: stacks.map((_, i) => i + 1),
      },
    };
  });
  const meta = { preprocessedProfileVersion: 49, interval: 1, symbolicated: true };
  return write("timed.json", JSON.stringify({ meta, libs: [], threads: tables }));
}

/** Every row of the table has the figures of a report in JSON, and no row is missing. */
export async function assertTableIs({ functions, total: whole, unit }) {
  const figures = (weight) => [percent(weight, whole), weight ? amountText(weight, unit) : ""];
  const expected = functions.map((it) => [
    ...figures(it.self),
    ...figures(it.total),
    it.function,
    it.library ?? "",
  ]);
  const rows = (await rowsOf("Functions")).map((row) => [...row.slice(0, 4), row.title, row[5]]);
  assert.ok(expected.length > 0);
  assert.deepEqual(rows.sort(), expected.sort());
}
