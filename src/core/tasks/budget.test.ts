import * as fc from "fast-check";
import { expect, test } from "vitest";
import { fitBrief, type Section, tokensOf } from "./budget.ts";

const item = fc.oneof(
  fc.lorem({ maxCount: 60 }),
  fc.string({ unit: "binary", maxLength: 80 }),
  fc.constant("x\n## Part 0\n\x1b[2J"),
);
const sections = fc
  .array(
    fc.record({
      items: fc.array(item, { maxLength: 12 }),
      prose: fc.boolean(),
      weight: fc.integer({ min: 1, max: 5 }),
    }),
    { maxLength: 9 },
  )
  .map((all) => all.map((section, at): Section => ({ ...section, title: `Part ${at}`, noun: `things of part ${at}` })));

test("a brief stays within its budget, says when it left anything out, and shows others' text as text", async () => {
  await fc.assert(
    fc.asyncProperty(sections, fc.integer({ min: 50, max: 4000 }), async (all, budget) => {
      const { text, tokens, omitted } = fitBrief("# Task", all, budget);
      const lines = text.split("\n").slice(0, -1);
      expect(tokens).toBeLessThanOrEqual(budget);
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(tokens * 3);
      expect(text).not.toMatch(/[^\P{Cc}\n]|\p{Cs}/u);
      const titles = lines.filter((line) => line.startsWith("##"));
      expect(titles).toEqual(all.map(({ title }) => `## ${title}`).filter((title) => titles.includes(title)));
      const whole = lines.filter((line) => /^[->] /.test(line) && !line.endsWith("[...]")).length;
      const isAll = whole === all.flatMap(({ items }) => items).length;
      expect([omitted.length === 0, !text.includes("\nLeft out: ")]).toEqual([isAll, isAll]);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test("a long prompt does not crowd out the rest, and gets all that the rest leaves", () => {
  const prompt = { title: "Prompt", noun: "prompt", prose: true, weight: 4, items: ["word ".repeat(50_000)] };
  const failures = { title: "Failures", noun: "failures", weight: 3, items: ["make: exit 2"], total: 40 };
  const { text, tokens } = fitBrief("# Task", [prompt, failures], 300);
  expect(text).toMatch(/\[\.\.\.\]\n## Failures\n- make: exit 2\nLeft out: part of the prompt; 39 of 40 failures\./);
  expect(tokens).toBeGreaterThan(280);
});

test("text that takes many tokens for its length is counted as that", () => {
  expect(tokensOf("a1B2c3D4e5F6")).toBeGreaterThanOrEqual(12);
  expect(tokensOf("漢字漢字")).toBeGreaterThanOrEqual(8);
});
