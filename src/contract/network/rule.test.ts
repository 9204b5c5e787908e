import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BerthError } from "../errors.ts";
import { canonicalName, parseRule } from "./rule.ts";

const SEEDED = { seed: 4, numRuns: 3000 };

test.each([
  ["API.Example.test.", "api.example.test"],
  ["  get   *.example.test:08443/v1/*", "GET *.example.test:8443/v1/*"],
  ["* example.test:*", "example.test:*"],
  ["192.0.2.0/24:5432", "192.0.2.0/24:5432"],
  ["192.0.2.7/32:80/x", "192.0.2.7:80/x"],
  ["192.0.2.7/v1", "192.0.2.7/v1"],
  ["[2001:DB8:0::]/32:443", "[2001:db8::]/32:443"],
  ["@npm", "@npm"],
])("%j is the rule %j", (input, text) => {
  expect(parseRule(input).text).toBe(text);
});

test.each([
  ["", "empty"],
  ["@cargo", "no such preset"],
  ["https://example.test", "scheme"],
  ["example.test:0", "port"],
  ["example.test:65536", "port"],
  ["example.test:", "port"],
  ["192.0.2.0/24", "needs a port"],
  ["192.0.2.0/33:80", "CIDR is malformed"],
  ["192.0.2.*", "address is malformed"],
  ["0x7f.1", "address is malformed"],
  ["2001:db8::1", "colon"],
  ["me@example.test", "user name"],
  ["a..test", "label"],
  ["a.test,b.test", 'cannot hold ","'],
  ["a.test b.test", "not an HTTP method"],
  ["GET POST a.test", "two words"],
  ["/path", "no host"],
  ["a.test/x?y=1", "path alone"],
  ["a.test/x/../y", "normal form"],
  ["bücher.test", "ASCII"],
  ["berth.internal", "reserved"],
])("%j is refused: %s", (input, cause) => {
  expect(() => parseRule(input)).toThrow(cause);
});

test("any text is a rule that reads back as itself, or an error that is safe to print", async () => {
  const pieces = [
    "GET ",
    "a",
    "B.test",
    ".",
    "*",
    ":",
    "80",
    "/",
    "24",
    "192.0.2.1",
    "[",
    "::1",
    "]",
    "%2e",
    "@",
    "\x1b",
    " ",
  ];
  let parsed = 0;
  await fc.assert(
    fc.property(
      fc.oneof(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 }), fc.string({ unit: "binary" })),
      (input) => {
        let rule;
        try {
          rule = parseRule(input);
        } catch (error) {
          expect(error).toBeInstanceOf(BerthError);
          expect((error as BerthError).message).not.toMatch(/\p{Cc}/u);
          return;
        }
        parsed += 1;
        expect(parseRule(rule.text)).toEqual(rule);
      },
    ),
    SEEDED,
  );
  expect(parsed).toBeGreaterThan(100);
});

test("what a resolver would read as an address is no name", () => {
  for (const text of ["2130706433", "0x7f000001", "127.1", "017700000001", "a b", "a..b", "\u212a.test"]) {
    expect(canonicalName(text), text).toBeUndefined();
  }
  expect(canonicalName("_Svc.Example.test.")).toBe("_svc.example.test");
});
