import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createTarEndFinder } from "./tar-end.ts";

/** A file of zeros, which look just like the end mark. */
function entry(size: number): Buffer {
  const bytes = Buffer.alloc(512 + Math.ceil(size / 512) * 512);
  bytes.write("name");
  bytes.write(size.toString(8).padStart(11, "0"), 124);
  return bytes;
}

test("the end is found exactly when the stream reaches its end mark", async () => {
  const property = fc.property(
    fc.array(fc.nat(3000)),
    fc.nat(4000),
    fc.integer({ min: 1, max: 2000 }),
    (sizes, cut, step) => {
      const whole = Buffer.concat([...sizes.map(entry), Buffer.alloc(1024)]);
      const stream = whole.subarray(0, Math.max(0, whole.length - cut));
      const finder = createTarEndFinder();
      for (let at = 0; at < stream.length; at += step) finder.feed(stream.subarray(at, at + step));
      expect(finder.found()).toBe(cut <= 512);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
