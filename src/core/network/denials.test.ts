import { expect, test } from "vitest";
import type { Denial } from "../../contract/api/network.ts";
import { createAllowance } from "./allowance.ts";
import { mergeDenials } from "./denials.ts";

const denial = (protocol: Denial["protocol"], target: string, at = "earlier"): Denial => ({
  at,
  count: 1,
  protocol,
  target,
  reason: "no rule allows it",
  hint: "",
});

test("a repeated denial moves to the front, and a connection stands for its look-up", () => {
  const earlier = [denial("dns", "b.test"), denial("dns", "a.test"), denial("http", "GET a.test:80/")];
  expect(mergeDenials([denial("http", "GET a.test:80/", "now")], earlier)).toMatchObject([
    { target: "GET a.test:80/", count: 2, at: "now" },
    { target: "b.test", count: 1 },
  ]);
});

test("each key has its own allowance, which returns after a minute", () => {
  let now = 0;
  const allowance = createAllowance(2, () => now);
  expect(["a", "a", "a", "b"].map((key) => allowance.take(key))).toEqual([true, true, false, true]);
  now = 60_000;
  expect(allowance.take("a")).toBe(true);
});
