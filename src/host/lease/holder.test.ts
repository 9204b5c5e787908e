import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { homeAt } from "../../lib/home.ts";
import { holdLease } from "./holder.ts";

const clock = vi.hoisted(() => ({ now: 1000 }));
vi.mock("../../lib/host-clock.ts", () => ({ sinceBoot: () => clock.now }));

test("a lease counts from its ticket, outlasts the process, and is never taken from an older epoch", async () => {
  const run = await mkdtemp(join(tmpdir(), "berth-lease-"));
  onTestFinished(() => rm(run, { recursive: true }));
  const deadlines: number[] = [];
  const start = () =>
    holdLease({
      home: { ...homeAt(run), run },
      log: pino({ enabled: false }),
      machines: { list: async () => [], status: async () => undefined, sleep: vi.fn(), wake: vi.fn() },
      openUntil: async (deadline) => void deadlines.push(deadline),
    });

  const first = await start();
  expect(() => first.check()).toThrow(/no lease/);
  const early = await first.ask();
  clock.now = 1400;
  await first.grant({ ...(await first.ask()), epoch: 5, ms: 500 });
  await first.grant({ ...early, epoch: 5, ms: 500 });
  expect(deadlines).toEqual([1900, 1900]);
  first.check(5);
  expect(() => first.check(4)).toThrow(/given up for lost/);

  const second = await start();
  second.check(5);
  await expect(second.grant({ ...early, epoch: 5, ms: 9000 })).rejects.toThrow(/restarted/);
  const late = await second.ask();
  await expect(second.grant({ ...late, epoch: 4, ms: 9000 })).rejects.toThrow(/has seen 5/);

  // It was held up on its way, for longer than it lasts.
  clock.now = 2000;
  await second.grant({ ...late, epoch: 6, ms: 500 });
  expect(() => second.check()).toThrow(/no lease/);
});
