import { expect, test } from "vitest";
import { createRateLimit } from "./rate-limit.ts";

test("a burst is let through, then the steady rate, and one name does not use up another's", () => {
  let time = 0;
  const limit = createRateLimit({ perSecond: 10, burst: 3, now: () => time });
  for (const _ of [1, 2, 3]) limit("a");
  expect(() => limit("a")).toThrow(/10 a second/);
  limit("b");
  time += 100;
  limit("a");
  expect(() => limit("a")).toThrow(expect.objectContaining({ code: "rate_limited" }));
});
