import { runInNewContext } from "node:vm";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { toScript } from "./script.ts";

const run = (code) => runInNewContext(toScript(code));

test.each([
  ["1 + 1", 2],
  ["const n: number = await Promise.resolve(2); n * 2;; // done", 4],
  ["enum E { A = 5 }\nE.A", 5],
  ["export const a = 6; export default a", 6],
  ["\uFEFF#!/usr/bin/env node\r\ninterface I { a: 1 }\r\n7\r\n", 7],
  ["const seen = []; export default seen; seen.push(8)", [8]],
  ["export default null; 9", null],
  ["let a = 1", undefined],
  ["", undefined],
])("the value of %j is %j", async (code, value) => {
  expect(await run(code)).toEqual(value);
});

test("a function that is exported keeps its name, and the last line still calls it", async () => {
  await expect(run('export default function main() { throw new Error("ran") }\nmain()')).rejects.toThrow("ran");
});

test("a mistake is named with its line", () => {
  expect(() => toScript('1\nimport fs from "node:fs"')).toThrow("line 2: there are no modules");
  expect(() => toScript("1\n\nconst = 2")).toThrow(/^line 3: /);
});

test("any JSON, as the last expression, comes back as it was", async () => {
  const isSame = async (json) => {
    expect(JSON.stringify(await run(`0;\nJSON.parse(${JSON.stringify(json)}) // end`))).toBe(json);
  };
  await fc.assert(
    fc.asyncProperty(
      fc.jsonValue().map((value) => JSON.stringify(value)),
      isSame,
    ),
    { seed: 1, numRuns: 50 },
  );
});
