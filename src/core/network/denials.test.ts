import { expect, test } from "vitest";
import type { Denial } from "../../contract/api/network.ts";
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
