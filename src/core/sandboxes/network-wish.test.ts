import * as fc from "fast-check";
import { expect, test } from "vitest";
import { grantWish } from "./network-wish.ts";

const [CLOSED, OPEN] = [false, true].map((openNetwork) => ({ openNetwork, allow: ["@pip"] }));
const entries = fc.option(fc.subarray(["a.example.test", "192.0.2.0/24", "2001:db8::1", "0.0.0.0/0"]), {
  nil: undefined,
});

test("a network is open only if the operator, the template and the client all leave it so", async () => {
  const wishes = fc.record({ internet: fc.constantFrom(true, false, undefined), allowOut: entries, denyOut: entries });
  await fc.assert(
    fc.property(
      wishes,
      fc.constantFrom(CLOSED, OPEN),
      fc.constantFrom("closed", "allowlist", "open"),
      (wish, operator, ceiling) => {
        const grant = () => grantWish(wish, operator, ceiling);
        if (operator === CLOSED && wish.allowOut?.includes("0.0.0.0/0")) {
          expect(grant).toThrow(/open network/);
          return;
        }
        const wanted = wish.internet !== false && !wish.denyOut?.includes("0.0.0.0/0");
        expect(grant().net === "open").toBe(operator === OPEN && ceiling === "open" && wanted);
      },
    ),
    { seed: 12, numRuns: 300 },
  );
});

test("an address covers every port, and a name the web's", () => {
  const allowOut = ["192.0.2.1", "192.0.2.0/24", "2001:db8::/32", "*.Example.test", "db.example.test:5432"];
  expect(grantWish({ allowOut, denyOut: ["0.0.0.0/0"] }, CLOSED, "open")).toEqual({
    net: "allowlist",
    allow: ["192.0.2.1:*", "192.0.2.0/24:*", "[2001:db8::]/32:*", "*.example.test", "db.example.test:5432"],
    deny: [],
  });
});
