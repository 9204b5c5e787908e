import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { breaks, format, LIST, parse } from "../../scripts/surface/list.ts";
import { presentSurface } from "../../scripts/surface/present.ts";

test("all that was released is still there, and asks no more of its callers", () => {
  const released = parse(readFileSync(LIST, "utf8"));
  expect(released.get("berth exec")?.get("--cwd")).toBe(false);
  expect(breaks(released, presentSurface())).toEqual([]);
});

test.each([
  ["b: name! size login login.user!", ["a is gone"]],
  ["a: name! login login.user!", ["a: size is gone"]],
  ["a: name! size! login login.user!", ["a: size has become required"]],
  ["a: name! size login login.user! login.word!", ["a: login.word has become required"]],
  ["a: name! size login login.user! tier!", ["a: tier has become required"]],
  ["a: name size login login.user! proxy proxy.url!\nb: name!", []],
])("the change to %j breaks %j", (present, broken) => {
  expect(breaks(parse("a: name! size login login.user!"), parse(present))).toEqual(broken);
  expect(parse(format(parse(present)))).toEqual(parse(present));
});
