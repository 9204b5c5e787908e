// An hour of readings for each sandbox that runs.
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { getMachineUsage } from "../machines/inspect.ts";
import { allSandboxes, findSandbox } from "./rows.ts";

const KEPT_MS = 3600 * 1000;
const ROWS_AT_ONCE = 500;

export interface Reading {
  at: number;
  /** Cores in use, on average since the reading before. */
  cores: number;
  memory: number;
  disk: number;
}

export async function sampleSandboxes(core: Core): Promise<void> {
  const at = Date.now();
  await core.db
    .deleteFrom("sandboxSamples")
    .where("at", "<", at - KEPT_MS)
    .execute();
  const running = await allSandboxes(core.db)
    .leftJoin("meters", "meters.machineId", "machines.id")
    .clearSelect()
    .select(["id", "stored"])
    .where("machines.state", "=", "running")
    .execute();
  if (running.length === 0) return;
  const stored = new Map(running.map((row) => [row.id, row.stored ?? 0]));
  const boots = await core.host.machines.counters([...stored.keys()], { takeEnded: false });
  await core.db.transaction().execute(async (db) => {
    // One may have been deleted meanwhile.
    const standing = new Set((await allSandboxes(db).clearSelect().select("id").execute()).map(({ id }) => id));
    const samples = boots
      .filter(({ machineId }) => standing.has(machineId))
      .map(({ machineId, cpuSeconds, memory }) => {
        return { machineId, at, cpuMs: Math.round(cpuSeconds * 1000), memory, disk: stored.get(machineId) ?? 0 };
      });
    while (samples.length > 0) await db.insertInto("sandboxSamples").values(samples.splice(0, ROWS_AT_ONCE)).execute();
  });
}

/** Oldest first. If it runs, the last is taken now. This wakes nothing. */
export async function sandboxReadings(core: Core, caller: Caller, id: string): Promise<Reading[]> {
  const row = await findSandbox(core, caller, id, "read");
  const samples = await core.db
    .selectFrom("sandboxSamples")
    .selectAll()
    .where("machineId", "=", id)
    .orderBy("at")
    .execute();
  if (row.state === "running") {
    const { cpuSeconds, memory, disk } = await getMachineUsage(core, caller, id);
    samples.push({ machineId: id, at: Date.now(), cpuMs: cpuSeconds * 1000, memory, disk });
  }
  return samples.map(({ at, cpuMs, memory, disk }, index) => {
    const before = samples[index - 1] ?? { at: row.createdAt, cpuMs: 0 };
    // The counter starts again with each boot.
    const used = cpuMs < before.cpuMs ? cpuMs : cpuMs - before.cpuMs;
    return { at, cores: used / Math.max(1, at - before.at), memory, disk };
  });
}
