import * as fc from "fast-check";
import { expect, test } from "vitest";
import { hasSurelyLapsed, keepVigil, type Vigil } from "./lease-rules.ts";

const LEASE = 10_000;
const LOOK = 500;

test("a host is never given up while it holds a lease, however grants are delayed and the database's clock jumps", async () => {
  const step = fc.record({
    wait: fc.oneof({ weight: 9, arbitrary: fc.integer({ min: 0, max: 4000 }) }, fc.integer({ min: 0, max: 30_000 })),
    act: fc.constantFrom("ask", "renew", "jump", "look", "look", "look", "look", "look"),
    jump: fc.integer({ min: -60_000, max: 60_000 }),
  });
  let givenUp = 0;
  await fc.assert(
    fc.property(fc.array(step, { minLength: 30, maxLength: 80 }), (steps) => {
      // The host's clock runs a tenth slow, and each grant is taken to arrive, however late.
      let [now, skew, askedAt, inDatabase, onHost] = [0, 0, 0, 0, 0];
      let vigil: Vigil | undefined;
      for (const { wait, act, jump } of steps) {
        now += wait;
        if (act === "ask") askedAt = now;
        if (act === "jump") skew += jump;
        if (act === "renew") {
          inDatabase = Math.max(inDatabase + 1, now + skew + LEASE);
          onHost = Math.max(onHost, askedAt + LEASE * 1.1);
        }
        if (act !== "look") continue;
        vigil = keepVigil(vigil, String(inDatabase), now, LEASE);
        if (!hasSurelyLapsed(vigil, inDatabase - now - skew, LEASE)) continue;
        givenUp += 1;
        expect(onHost).toBeLessThan(now);
        return;
      }
    }),
    { seed: 13, numRuns: 1000 },
  );
  expect(givenUp).toBeGreaterThan(50);
});

test("after an outage of the database, a host gets a whole lease's time to be reached", () => {
  let vigil = keepVigil(undefined, "old", 0, LEASE);
  const back = 100 * LEASE;
  let now = back;
  do {
    vigil = keepVigil(vigil, "old", now, LEASE);
    now += LOOK;
  } while (!hasSurelyLapsed(vigil, LEASE - now, LEASE));
  expect(vigil.lastLook - back).toBe(1.25 * LEASE);
});
