import * as fc from "fast-check";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { openTestStore } from "../../../test/harness/stores.ts";
import { GiB } from "../../contract/units.ts";
import type { BootCounters } from "../../host/interface/machines.ts";
import { ensureDefaultProject } from "../access/projects.ts";
import { createCore } from "../core.ts";
import { advance, cutToSlots, DAY, floorTo, HOUR, MINUTE, NO_BOOT } from "./amounts.ts";
import { mergeOldUsage } from "./ledger.ts";
import { readDueMeters, readMeters } from "./meter.ts";
import { setPrices } from "./prices.ts";
import { checkBudget } from "./quota-checks.ts";
import { enforceBudgets, setQuota } from "./quotas.ts";
import { getUsage, getUsageSeries } from "./report.ts";

const START = Date.UTC(2030, 0, 1);
const boot = (fields: Partial<BootCounters>): BootCounters => ({
  machineId: "m",
  generation: 1,
  state: "awake",
  cpuSeconds: 0,
  memory: 0,
  pids: 1,
  trafficBytes: 0,
  ...fields,
});

test("whichever readings are missed, the CPU time charged is what the boots used", async () => {
  const step = fc.record({ cpu: fc.nat(100), reboots: fc.boolean(), read: fc.boolean() });
  const property = fc.property(fc.array(step), (steps) => {
    let [dial, now, charged] = [NO_BOOT, boot({}), 0];
    const ended: BootCounters[] = [];
    for (const { cpu, reboots, read } of [...steps, { cpu: 0, reboots: false, read: true }]) {
      now = { ...now, cpuSeconds: now.cpuSeconds + cpu };
      if (reboots) ended.push({ ...now, state: "ended" });
      if (reboots) now = boot({ generation: now.generation + 1 });
      if (!read) continue;
      const next = advance(dial, [...ended.splice(0), now], 1000);
      [dial, charged] = [next.dial, charged + next.used.cpuSeconds];
    }
    expect(charged).toBe(steps.reduce((sum, { cpu }) => sum + cpu, 0));
  });
  await fc.assert(property, { seed: 3 });
});

test("a gateway that restarts or does not answer costs no traffic twice, and a dead host no memory", () => {
  const dial = { generation: 1, cpuSeconds: 0, trafficBytes: 500, memory: 100 };
  expect(advance(dial, [boot({ trafficBytes: 20 })], 0).used.trafficBytes).toBe(20);
  expect(advance(dial, [boot({ trafficBytes: null })], 0)).toMatchObject({ dial: { trafficBytes: 500 } });
  expect(advance(dial, [boot({ memory: 300 })], HOUR).used.memoryByteSeconds).toBe(200 * 3600);
  expect(advance(dial, [], DAY).used.memoryByteSeconds).toBe(100 * 20);
});

test("a span is cut into pieces that cover it, each within its slot", async () => {
  const lengths = fc.oneof(...[MINUTE, HOUR, DAY, 90 * DAY].map((max) => fc.integer({ min: 1, max })));
  const property = fc.property(fc.integer({ min: START, max: START + DAY }), lengths, (startAt, length) => {
    let at = startAt;
    for (const { grain, slot, ...piece } of cutToSlots({ startAt, endAt: startAt + length })) {
      expect(piece.startAt).toBe(at);
      if (grain > 0) expect([floorTo(piece.startAt, grain), floorTo(piece.endAt - 1, grain)]).toEqual([slot, slot]);
      at = piece.endAt;
    }
    expect(at).toBe(startAt + length);
  });
  await fc.assert(property, { seed: 5 });
});

/** A real database, a clock that the test sets, and a host on which each machine stores 1 GiB. */
async function books(state: "running" | "archived") {
  const store = await openTestStore();
  vi.useFakeTimers({ toFake: ["Date"], now: START });
  onTestFinished(() => void vi.useRealTimers());
  const diskUsage = vi.fn(async () => GiB);
  const counters = async () => (state === "running" ? [boot({ cpuSeconds: (Date.now() - START) / 1000 })] : []);
  const host = { storage: { diskUsage }, machines: { counters } };
  const core = createCore({ store, host, log: pino({ enabled: false }) } as never);
  const projectId = await ensureDefaultProject(core);
  const row = { id: "m", name: "m", projectId, state, desired: state, generation: 1, taskId: "t", createdAt: START };
  const rest = {
    diskId: "d",
    image: "i",
    imageDigest: "i",
    isolation: "container",
    settings: "{}",
    labels: "{}",
    ephemeral: 0,
  };
  await core.db
    .insertInto("machines")
    .values({ ...row, ...rest } as never)
    .execute();
  await readMeters(core, ["m"]);
  const caller = { projectId, scope: "admin", operator: true, actor: "root" } as const;
  const filter = { allProjects: false, since: START };
  return {
    core,
    caller,
    diskUsage,
    total: async () => (await getUsage(core, caller, { ...filter, by: "project", limit: 1 })).total,
    series: async (step: number) => (await getUsageSeries(core, caller, { ...filter, step: step / 1000 })).points,
  };
}

test("an archived machine is never read again, and its storage is charged at the price of each day", async () => {
  const { core, caller, diskUsage, total, series } = await books("archived");
  await setPrices(core, caller, { storageGibMonth: 30 });
  await setQuota(core, caller, { budget: 12 });
  vi.setSystemTime(START + 2 * MINUTE);
  await readDueMeters(core);
  diskUsage.mockClear();

  vi.setSystemTime(START + 10 * DAY);
  await readDueMeters(core);
  await enforceBudgets(core);
  await checkBudget(core.db, caller.projectId);
  await setPrices(core, caller, { storageGibMonth: 60 });
  vi.setSystemTime(START + 12 * DAY - 1);
  await readDueMeters(core);
  expect(await total()).toMatchObject({ cpuSeconds: 0, memoryByteSeconds: 0, cost: expect.closeTo(14, 4) });
  expect((await series(DAY)).map(({ cost }) => Number(cost.toFixed(4)))).toEqual([...Array(10).fill(1), 2, 2]);
  expect(diskUsage).not.toHaveBeenCalled();

  await enforceBudgets(core);
  await expect(checkBudget(core.db, caller.projectId)).rejects.toMatchObject({ code: "quota_exceeded" });
  vi.setSystemTime(Date.UTC(2030, 1, 1, 1));
  await checkBudget(core.db, caller.projectId);
});

test("old rows are merged into hours and then days, which keep their amounts", async () => {
  const { core, total, series } = await books("running");
  for (let time = START; time <= START + 2 * HOUR; time += 50_000) {
    vi.setSystemTime(time);
    await readDueMeters(core);
  }
  const rows = async () => (await core.db.selectFrom("usage").select("slot").execute()).length;
  expect(await rows()).toBe(120);
  await mergeOldUsage(core.db, START + DAY);
  expect(await rows()).toBe(2);
  expect((await series(HOUR)).slice(0, 2).map(({ cpuSeconds }) => Math.round(cpuSeconds))).toEqual([3600, 3600]);
  await mergeOldUsage(core.db, START + 9 * DAY);
  expect(await rows()).toBe(1);
  expect((await total()).cpuSeconds).toBeCloseTo(7200, 1);
});
