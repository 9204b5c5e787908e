import * as fc from "fast-check";
import { expect, test } from "vitest";
import { endWithin, pageOf, startWithin } from "./budget.ts";
import { replaced } from "./tools/files.ts";

test("following the cursors gives every line once, and no page is far over its budget", async () => {
  const lines = fc.array(fc.stringMatching(/^[a-z ]{1,60}$/), { maxLength: 100 });
  await fc.assert(
    fc.asyncProperty(lines, async (all) => {
      const seen = [];
      for (let cursor = 0; cursor !== undefined; ) {
        const page = pageOf(all, cursor, 100, "");
        expect(page.length).toBeLessThan(150);
        const [, next] = /\n\[\d+ more: call again with cursor=(\d+)\]$/.exec(page) ?? [];
        seen.push(...page.split("\n").filter((line) => line !== "" && !line.startsWith("[")));
        cursor = next === undefined ? undefined : Number(next);
      }
      expect(seen).toEqual(all);
    }),
    { seed: 1 },
  );
});

test("a line that is longer than a page can be read to its end", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom("a", "é", "😀"), { minLength: 1, size: "large" }), async (characters) => {
      const pieces = [];
      for (let cursor = "0"; cursor !== undefined; ) {
        const [piece, note = ""] = pageOf([characters.join("")], cursor, 20, "").split("\n");
        expect([piece.isWellFormed(), piece.length <= 20]).toEqual([true, true]);
        pieces.push(piece);
        cursor = /cursor="(.*?)"/.exec(note)?.[1];
      }
      expect(pieces.join("")).toBe(characters.join(""));
    }),
    { seed: 1 },
  );
});

test("output is never cut inside a character", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.string({ unit: "binary", minLength: 20 }),
      fc.integer({ min: 8, max: 19 }),
      async (text, length) => {
        const bytes = Buffer.from(text);
        const end = endWithin(bytes, length);
        expect([end > 0, end <= length, text.startsWith(bytes.subarray(0, end).toString())]).toEqual([
          true,
          true,
          true,
        ]);
        const tail = bytes.subarray(-length);
        expect(text.endsWith(tail.subarray(startWithin(tail)).toString())).toBe(true);
      },
    ),
    { seed: 1 },
  );
});

test("an edit is literal, and keeps a file's line breaks", () => {
  expect(replaced("a.b", { old: ".", new: "$&" }).text).toBe("a$&b");
  expect(replaced("a\r\nb\r\n", { old: "a\nb", new: "c\nd" }).text).toBe("c\r\nd\r\n");
  expect(replaced("a\r\nb\r\n", { old: "a", new: "c\nd" }).text).toBe("c\r\nd\r\nb\r\n");
  expect(() => replaced("a a", { old: "a", new: "b" })).toThrow("2 times");
  expect(replaced("a a", { old: "a", new: "b", all: true })).toEqual({ text: "b b", count: 2 });
});
