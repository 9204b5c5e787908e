import * as fc from "fast-check";
import { expect, test } from "vitest";
import { detachScanner, parseDetachKeys } from "./detach-keys.ts";

test("keys are named as Docker names them", () => {
  expect(parseDetachKeys("ctrl-p,ctrl-],d")).toEqual([16, 29, 100]);
  expect(parseDetachKeys("none")).toEqual([]);
  expect(() => parseDetachKeys("ctrl-")).toThrow("such as");
});

test("however typing is split up, exactly what comes before the sequence is passed on", async () => {
  const bytes = (minLength: number) => fc.array(fc.nat(2), { minLength, maxLength: 3 });
  await fc.assert(
    fc.property(bytes(1), fc.array(bytes(0)), (keys, reads) => {
      const scanner = detachScanner(keys);
      const passed: number[] = [];
      const detached = reads.some((read) => {
        const { pass, detach } = scanner.scan(Uint8Array.from(read));
        passed.push(...pass);
        return detach;
      });
      const [before, ...after] = reads.flat().join("").split(keys.join(""));
      expect([...passed, ...scanner.release()].join("")).toBe(before);
      expect(detached).toBe(after.length > 0);
    }),
    { seed: 4, numRuns: 500 },
  );
});
