import * as fc from "fast-check";
import { expect, test } from "vitest";
import { printable, printableJson, printableLines } from "../../lib/printable.ts";
import { table } from "./table.ts";

const hostile = fc.string({
  unit: fc.oneof(fc.constantFrom(..."\x1b\x07\r\n\t\x7f\x9b\u202e".split("")), fc.string({ unit: "binary" })),
});
const DRIVES_A_TERMINAL = /[\p{Cc}\u202e]/u;

test("no text keeps a character that drives a terminal, and JSON still parses back to it", async () => {
  await fc.assert(
    fc.property(hostile, (text) => {
      expect(printable(text)).not.toMatch(DRIVES_A_TERMINAL);
      expect(printableLines(text).replace(/[\n\t]/g, "")).not.toMatch(DRIVES_A_TERMINAL);
      expect(printableJson({ text }).replaceAll("\n", "")).not.toMatch(DRIVES_A_TERMINAL);
      expect(JSON.parse(printableJson({ text }))).toEqual({ text });
    }),
    { seed: 3 },
  );
});

test("a table lines up after escaping, and marks an empty cell", () => {
  expect(table(["a\x1b", "é"], { NAME: (name) => name, NOTE: () => null })).toEqual([
    "NAME   NOTE",
    "a\\x1b  -",
    "é      -",
  ]);
});
