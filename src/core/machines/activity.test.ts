import { expect, test } from "vitest";
import { createActivity } from "./activity.ts";

function idleAfterTenSeconds(perSecond: { cpuSeconds: number; trafficBytes: number }): number {
  let time = 0;
  const activity = createActivity(() => time);
  for (let second = 0; second <= 10; second++) {
    time = second * 1000;
    activity.observe("m", {
      generation: 1,
      cpuSeconds: perSecond.cpuSeconds * second,
      trafficBytes: perSecond.trafficBytes * second,
    });
  }
  return activity.idleSeconds("m");
}

test("real CPU use or traffic is work, and ticking over is not", () => {
  expect(idleAfterTenSeconds({ cpuSeconds: 0.01, trafficBytes: 100 })).toBe(10);
  expect(idleAfterTenSeconds({ cpuSeconds: 0.2, trafficBytes: 0 })).toBe(0);
  expect(idleAfterTenSeconds({ cpuSeconds: 0, trafficBytes: 5000 })).toBe(0);
});

test("a machine is not idle during a visit, and counts from its end", () => {
  let time = 0;
  const activity = createActivity(() => time);
  const visit = activity.use("m");
  time = 60_000;
  expect(activity.idleSeconds("m")).toBe(0);
  visit[Symbol.dispose]();
  time += 2000;
  expect(activity.idleSeconds("m")).toBe(2);
});
