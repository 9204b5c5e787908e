import type { Home } from "../../../lib/home.ts";
import { cgroupAt, findCgroupLayout } from "../../linux/cgroups.ts";
import { bootPaths, readBootRecord } from "../../machines/boot-record.ts";
import { freezeDisk } from "./steward.ts";
import { readVmRecord } from "./vm-record.ts";

/** For a back-up, which is not the server. A VM that is stopped, asleep or paused wrote its disk out beforehand. */
export async function freezeVmDisk(home: Home, machineId: string): Promise<AsyncDisposable | undefined> {
  const paths = bootPaths(home, machineId);
  const vm = readVmRecord(paths.directory);
  if (!vm) return undefined;
  const cgroup = cgroupAt(await findCgroupLayout(), paths.cgroup);
  const standsStill = async (): Promise<boolean> =>
    !(await cgroup.populated()) || (await cgroup.frozen()) || (await readBootRecord(home, machineId))?.paused === true;
  if (await standsStill()) return undefined;
  return await freezeDisk(paths.directory, vm.hardware).catch(async (error: unknown) => {
    if (await standsStill()) return undefined;
    throw error;
  });
}
