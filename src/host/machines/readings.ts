// What running machines use, as their cgroups have it.

import { inSlices } from "../../lib/slices.ts";
import { unless } from "../../lib/system-errors.ts";
import { repeat } from "../../lib/waiting.ts";
import type { BootRef, HostMachines } from "../interface/machines.ts";
import { bootOver } from "./agent-line.ts";
import type { Boot } from "./boot.ts";
import type { Site } from "./site.ts";

/** A boot may end between the look at the map and the read of its cgroup. */
const whileItRuns = <T>(work: Promise<T>): Promise<T | undefined> => unless(["ENOENT", "ENODEV", "ESRCH"], work);

async function workSeconds({ cgroup, instance }: Boot): Promise<number> {
  const [all, own = 0] = await Promise.all([cgroup.cpuSeconds(), instance.ownCpuSeconds?.()]);
  return all - own;
}

export function takeReadings(
  site: Site,
  boots: ReadonlyMap<string, Boot>,
  get: (ref: BootRef) => Boot,
): Pick<HostMachines, "usage" | "activity"> {
  repeat(
    1000,
    async () => {
      await inSlices([...boots.values()], (boot) => whileItRuns(boot.refresh()));
    },
    (err) => site.log.warn({ err }, "cannot refresh a machine's view of its size"),
  );

  return {
    async usage(ref) {
      const { cgroup } = get(ref);
      const read = await whileItRuns(Promise.all([cgroup.cpuSeconds(), cgroup.memory(), cgroup.pids()]));
      if (!read) throw bootOver();
      const [cpuSeconds, memory, pids] = read;
      return { cpuSeconds, memory: Math.max(0, memory.total - memory.cache), pids };
    },
    async activity(machineIds) {
      const traffic = await site.network.traffic();
      const read = await inSlices(machineIds, async (machineId) => {
        const boot = boots.get(machineId);
        const cpuSeconds = boot && (await whileItRuns(workSeconds(boot)));
        if (!boot || cpuSeconds === undefined) return [];
        return { machineId, generation: boot.record.generation, cpuSeconds, trafficBytes: traffic.get(machineId) ?? 0 };
      });
      return read.flat();
    },
  };
}
