import { expect, test } from "vitest";
import { FAULTS } from "./faults.ts";
import { OPERATIONS } from "./operations/index.ts";
import { STEPS_IN_A_ROUND, torture } from "./run.ts";

const seed = Number(process.env.BERTH_TEST_SEED ?? 1);

test("under every operation and fault, nothing is lost, doubled, untrue or leaked", { timeout: 600_000 }, async () => {
  const { findings, tally, evidence } = await torture({ seed, clients: 4, steps: STEPS_IN_A_ROUND });
  expect(findings, `seed ${seed}; the logs are in ${evidence}`).toEqual([]);
  expect(Object.keys(tally.operations).sort()).toEqual(Object.keys(OPERATIONS).sort());
  expect(Object.keys(tally.faults).sort()).toEqual(Object.keys(FAULTS).sort());
  expect(Object.keys(tally.setbacks)).toContain("requests sent again");
});
