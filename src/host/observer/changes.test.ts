import * as fc from "fast-check";
import { expect, test } from "vitest";
import { type Found, fold } from "./changes.ts";

const paths = fc
  .array(fc.constantFrom(..."abcdef".split("")), { minLength: 1, maxLength: 4 })
  .map((names) => `/${names.join("/")}`);
const changes = fc.uniqueArray(
  fc.record({
    path: paths,
    change: fc.constantFrom("added", "changed", "deleted"),
    from: fc.nat(9),
    to: fc.constant(9),
  }),
  { selector: ({ path }) => path, maxLength: 200, size: "max" },
);

test("folding keeps to its lines, and counts each change once, under a path that holds it", async () => {
  const property = fc.property(changes, fc.integer({ min: 1, max: 40 }), (found: Found[], lines) => {
    const folded = fold(found, lines);
    expect(folded.length).toBeLessThanOrEqual(lines);
    for (const how of ["added", "changed", "deleted"] as const) {
      expect(folded.reduce((sum, each) => sum + each[how], 0)).toBe(
        found.filter(({ change }) => change === how).length,
      );
    }
    const unplaced = found.filter(
      ({ path, from }) =>
        !folded.some((each) => `${path}/`.startsWith(each.path.replace(/\/?$/, "/")) && each.from <= from),
    );
    expect(unplaced).toEqual([]);
  });
  await fc.assert(property, { seed: 8, numRuns: 100 });
});
