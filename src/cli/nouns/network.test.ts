import { expect, test } from "vitest";
import { rulesFrom } from "./network.ts";

test("a method that was not quoted stays with its host", () => {
  expect(rulesFrom(["@npm", "GET", "a.test/v1", "b.test", "post", "c.test", "PUT d.test"])).toEqual([
    "@npm",
    "GET a.test/v1",
    "b.test",
    "post c.test",
    "PUT d.test",
  ]);
});
