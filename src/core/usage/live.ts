import { setTimeout as sleep } from "node:timers/promises";
import type { LiveUsage, UsageFilter } from "../../contract/api/usage.ts";
import { fromJson } from "../../store/json.ts";
import { hasLabel } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { advance, NO_BOOT, priced, scale } from "./amounts.ts";
import { pricesOf } from "./ledger.ts";
import { projectOf } from "./report.ts";

const WINDOW_MS = 500;

/** The busiest first. It wakes nothing. */
export async function getLiveUsage(
  core: Core,
  caller: Caller,
  filter: Pick<UsageFilter, "label" | "allProjects">,
): Promise<LiveUsage> {
  const projectId = projectOf(caller, filter);
  const rows = await core.db
    .selectFrom("machines")
    .innerJoin("projects", "projects.id", "projectId")
    .leftJoin("meters", "machineId", "machines.id")
    .select(["machines.id", "machines.name", "projects.name as project", "machines.state", "settings", "stored"])
    .where("desired", "in", ["running", "asleep"])
    .where((where) =>
      where.and([...(projectId ? [where("projectId", "=", projectId)] : []), ...(filter.label ?? []).map(hasLabel)]),
    )
    .execute();
  async function look() {
    const boots = await core.host.machines.counters(
      rows.map((row) => row.id),
      { takeEnded: false },
    );
    return { at: performance.now(), boots: Map.groupBy(boots, (boot) => boot.machineId) };
  }
  const before = await look();
  if (rows.length > 0) await sleep(WINDOW_MS);
  const after = await look();
  const prices = await pricesOf(core.db);

  const machines = rows.flatMap(({ settings, ...row }) => {
    const [boot] = after.boots.get(row.id) ?? [];
    if (!boot) return [];
    const elapsed = after.at - before.at;
    const { used } = advance(advance(NO_BOOT, before.boots.get(row.id) ?? [boot], 0).dial, [boot], elapsed);
    const stored = row.stored ?? 0;
    const rate = scale(priced({ ...used, storedByteSeconds: (stored * elapsed) / 1000 }, prices), 1000 / elapsed);
    const levels = { memory: boot.memory, memoryLimit: fromJson(settings).memory, pids: boot.pids, stored };
    return {
      ...row,
      ...levels,
      cores: rate.cpuSeconds,
      trafficPerSecond: rate.trafficBytes,
      costPerHour: rate.cost * 3600,
    };
  });
  return { currency: prices.currency, machines: machines.sort((a, b) => b.cores - a.cores || b.memory - a.memory) };
}
