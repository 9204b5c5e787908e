import { expect, test } from "vitest";
import { hasLongText, jsonInSlices } from "./large-json.ts";

test("a long answer reads back the same, and other work runs while it is encoded", async () => {
  // The first letter puts a surrogate pair across each cut.
  const answer = { code: null, absent: undefined, stdout: `a${"😀".repeat(400_000)}`, stderr: '\0"\\'.repeat(100_000) };
  expect([answer, { stdout: "short" }, [answer.stdout], null].map(hasLongText)).toEqual([true, false, false, false]);
  let otherWorkRan = false;
  setImmediate(() => (otherWorkRan = true));
  const slices = await Array.fromAsync(jsonInSlices(answer));
  expect(otherWorkRan).toBe(true);
  expect(JSON.parse(Buffer.concat(slices).toString())).toEqual(answer);
});
