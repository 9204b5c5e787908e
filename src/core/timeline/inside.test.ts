import { expect, test } from "vitest";
import { startOf } from "./inside.ts";

test("a change is dated by its command only where the kernel's tick leaves room for doubt", () => {
  const stamped = { from: 1000, to: 1010 };
  expect(startOf(stamped, [{ createdAt: 1003 }, { createdAt: 1008 }])).toBe(1003);
  expect(startOf(stamped, [{ createdAt: 900 }, { createdAt: 1003 }])).toBe(1000);
  expect(startOf(stamped, [])).toBe(1000);
  expect(startOf({ from: 1000, to: 9000 }, [{ createdAt: 5000 }])).toBe(1000);
});
