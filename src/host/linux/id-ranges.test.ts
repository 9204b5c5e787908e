import * as fc from "fast-check";
import { expect, test } from "vitest";
import { freeRanges, RANGE_SIZE } from "./id-ranges.ts";

test("no range holds a host's own ids, or one that /etc/subuid gives to a user", async () => {
  const entries = fc.array(fc.tuple(fc.nat(2 ** 31 - 1), fc.integer({ min: 1, max: 2 ** 24 })));
  await fc.assert(
    fc.property(entries, (taken) => {
      const bases = freeRanges(`# comment\n${taken.map(([start, count]) => `user:${start}:${count}\n`).join("")}`);
      const ids = [0, 65_535, ...taken.flatMap(([start, count]) => [start, start + count - 1])];
      expect(bases.filter((base) => ids.some((id) => id >= base && id < base + RANGE_SIZE))).toEqual([]);
      expect(bases.length).toBeGreaterThan(1000);
    }),
    { seed: 1, numRuns: 30 },
  );
});
