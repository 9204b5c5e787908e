import { expect, test } from "vitest";
import { createStrangers } from "./strangers.ts";

test("a flood from one address pushes out only its own connections, oldest first", () => {
  const strangers = createStrangers(3);
  const dropped: string[] = [];
  strangers.add("user", () => dropped.push("user"));
  strangers.add("flood", () => dropped.push("logged in"))();
  for (const name of ["1", "2", "3", "4"]) strangers.add("flood", () => dropped.push(name));
  expect(dropped).toEqual(["1", "2"]);
});
