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
  ["let a = 1", undefined],
  ["", undefined],
])("the value of %j is %j", async (code, value) => {
  expect(await run(code)).toBe(value);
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
