import { expect, test } from "vitest";
import { excluder } from "./sources.ts";

test.each([
  ["node_modules", ["node_modules", "a/node_modules"], ["node_modules2", "my_node_modules"]],
  ["*.log", ["a.log", "deep/b.log"], ["a.logs", "axlog"]],
  ["dist/", ["dist", "a/dist"], ["distant"]],
  ["./dist", ["dist"], ["a/dist"]],
  ["src/*.map", ["src/a.map"], ["src/deep/a.map", "a/src/a.map"]],
  ["src/**/*.map", ["src/a.map", "src/deep/a.map"], ["a.map"]],
])("%s leaves out %j and keeps %j", (pattern, out, kept) => {
  expect([...out, ...kept].filter(excluder([pattern]))).toEqual(out);
});
