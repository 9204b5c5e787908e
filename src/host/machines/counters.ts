// What boots have used. A boot's counters go with its cgroup, so they are read once more as it ends.
import { unless } from "../../lib/system-errors.ts";
import { within } from "../../lib/waiting.ts";
import type { BootCounters, BootRef } from "../interface/machines.ts";
import { cgroupAt } from "../linux/cgroups.ts";
import { type BootRecord, bootPaths } from "./boot-record.ts";
import type { Site } from "./site.ts";

const GATEWAY_PATIENCE_MS = 1000;

type Counted = Pick<BootRecord, "machineId" | "generation" | "unclaimedCpu">;

export function createCounters(
  site: Site,
  find: (machineId: string) => { record: Counted; asleep: boolean } | undefined,
) {
  const ended = new Map<string, BootCounters[]>();

  /** Neither metering nor a stop may depend on the gateway. */
  async function traffic(): Promise<Map<string, number> | undefined> {
    const [asked] = await Promise.allSettled([within(site.network.traffic(), GATEWAY_PATIENCE_MS)]);
    return asked.status === "fulfilled" ? asked.value : undefined;
  }

  async function read(
    { machineId, generation, unclaimedCpu = 0 }: Counted,
    state: BootCounters["state"],
    counts: ReturnType<typeof traffic>,
  ): Promise<BootCounters[]> {
    const cgroup = cgroupAt(site.cgroups, bootPaths(site.home, machineId).cgroup);
    const all = await unless(["ENOENT", "ENODEV"], Promise.all([cgroup.cpuSeconds(), cgroup.memory(), cgroup.pids()]));
    if (!all) return [];
    const [cpu, { total, cache }, pids] = all;
    const cpuSeconds = cpu - unclaimedCpu;
    const trafficBytes = (await counts)?.get(machineId) ?? null;
    return [{ machineId, generation, state, cpuSeconds, memory: Math.max(0, total - cache), pids, trafficBytes }];
  }

  return {
    /** Call it before the boot is dismantled. It never fails. */
    noteEnd: async (boot: Counted | undefined): Promise<void> => {
      const [last] = await Promise.allSettled([boot ? read(boot, "ended", traffic()) : []]);
      if (boot && last.status === "fulfilled")
        ended.set(boot.machineId, [...(ended.get(boot.machineId) ?? []), ...last.value]);
    },
    counters: async (machineIds: readonly string[], { takeEnded }: { takeEnded: boolean }): Promise<BootCounters[]> => {
      const boots = machineIds.flatMap((machineId) => find(machineId) ?? []);
      const counts = boots.length > 0 ? traffic() : Promise.resolve(undefined);
      const now = await Promise.all(
        boots.map(({ record, asleep }) => read(record, asleep ? "asleep" : "awake", counts)),
      );
      if (!takeEnded) return now.flat();
      const last = machineIds.flatMap((machineId) => ended.get(machineId) ?? []);
      for (const machineId of machineIds) ended.delete(machineId);
      // One that ended during this call is told by its last reading alone.
      const isOver = (boot: BootRef): boolean =>
        last.some(({ machineId, generation }) => machineId === boot.machineId && generation === boot.generation);
      return [...last, ...now.flat().filter((boot) => !isOver(boot))];
    },
  };
}
