import { expect, test } from "vitest";
import { liftIn, remaining } from "./lift.ts";

test("a hint becomes the changes that it names", () => {
  expect(
    liftIn("berth net mode dev allowlist && berth net rm dev '*.a.test' b.test && berth net allow dev 'GET a.test/v1'"),
  ).toEqual({ net: "allowlist", remove: ["*.a.test", "b.test"], allow: ["GET a.test/v1"] });
});

test.each(["'*.test'", "@github", "'*'", "0.0.0.0/0:22 x", "'a.test/*'", "a.test b.test", "0.0.0.0/0:22"])(
  "a machine cannot make one click allow %s",
  (rule) => expect(liftIn(`berth net allow dev ${rule}`)).toBeUndefined(),
);

test("a hint that is not about rules offers nothing", () => {
  expect(liftIn("connect to the host that you name")).toBeUndefined();
  expect(liftIn("berth net mode dev open")).toBeUndefined();
});

test("an old denial never narrows a network that has been opened since", () => {
  const lift = liftIn("berth net mode dev allowlist && berth net allow dev a.test")!;
  expect(remaining(lift, { mode: "open", allow: [], deny: [] })).toBeUndefined();
  expect(remaining(lift, { mode: "allowlist", allow: [], deny: [] })).toEqual({ remove: [], allow: ["a.test"] });
});
