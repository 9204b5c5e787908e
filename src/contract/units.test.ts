import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, formatSize, GiB, parseDuration, parseSize } from "./units.ts";

const SEEDED = { seed: 1 };

test("a size is read in any of its spellings", async () => {
  const spelling = fc.tuple(
    fc.nat(9999),
    fc.integer({ min: 1, max: 3 }),
    fc.constantFrom("", "B", "iB"),
    fc.constantFrom("", " "),
    fc.boolean(),
  );
  await fc.assert(
    fc.property(spelling, ([amount, power, suffix, space, lower]) => {
      const text = `${amount}${space}${" KMG"[power]}${suffix}`;
      expect(parseSize(lower ? text.toLowerCase() : text)).toBe(amount * 1024 ** power);
    }),
    SEEDED,
  );
  expect([parseSize("1.5G"), parseSize("10"), parseSize("10b")]).toEqual([1.5 * GiB, 10, 10]);
});

test.for(["", "G", "-1G", "1,5G", "2GG", "2 X", "1e3", "2iB", "9999999999T"])("%j is not a size", (text) => {
  expect(parseSize(text)).toBeUndefined();
});

test("a duration is the sum of its parts", async () => {
  await fc.assert(
    fc.property(fc.nat(99), fc.nat(99), fc.nat(99), fc.nat(99), (d, h, m, s) => {
      expect(parseDuration(`${d}d${h}h ${m}m${s}S`)).toBe(((d * 24 + h) * 60 + m) * 60 + s);
    }),
    SEEDED,
  );
  expect([parseDuration("500ms"), parseDuration("1.5h"), parseDuration("90")]).toEqual([0.5, 5400, 90]);
});

test.for(["", "h", "-1s", "1h30", "1y", "soon", "1m x"])("%j is not a duration", (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test("what is printed reads back, to within its rounding", async () => {
  await fc.assert(
    fc.property(fc.integer({ min: 1, max: 2 ** 31 - 1 }), (amount) => {
      expect(Math.abs(parseSize(formatSize(amount))! / amount - 1)).toBeLessThan(0.05);
      expect(Math.abs(parseDuration(formatDuration(amount))! / amount - 1)).toBeLessThan(0.05);
    }),
    SEEDED,
  );
});
