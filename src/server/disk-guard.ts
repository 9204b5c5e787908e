// The disk watch in a server that has a pool of its own. Its database says what each machine should be.
import { system } from "../core/access/caller.ts";
import { type Core, inBackground } from "../core/core.ts";
import { converge } from "../core/machines/converge.ts";
import { halt } from "../core/machines/halt.ts";
import { liveMachines, type MachineRow, operate } from "../core/machines/rows.ts";
import { record } from "../core/timeline/record.ts";
import { HOST_DISK_FULL, POOL_READ_ONLY } from "../host/storage/trouble.ts";
import { mapLimited } from "../lib/turns.ts";
import { type DiskWatch, openDiskWatch, pauseMachines } from "./disk-watch.ts";

export interface DiskGuard extends Pick<DiskWatch, "protect"> {
  watch(core: Core): Disposable;
}

async function stopMachines(core: Core): Promise<void> {
  await mapLimited(await core.host.machines.list(), 16, ({ machineId }) =>
    core.operations.run(machineId, () => halt(core, machineId, { manner: "abrupt", reason: POOL_READ_ONLY })),
  );
}

/** The database still says what each machine should be. One that failed only for want of room gets another try. */
async function bringMachinesBack(core: Core, data: { cause: string; since: string }): Promise<void> {
  const rows = await liveMachines(core.db).where("desired", "in", ["running", "asleep"]).execute();
  const bringBack = (machine: MachineRow): Promise<void> =>
    operate(core, machine, async (row, signal) => {
      const forRoom = [HOST_DISK_FULL, POOL_READ_ONLY].some((cause) => row.reason?.includes(cause));
      if (row.state === "failed" && !forRoom) return;
      const by = system(row.projectId);
      await converge(core, row, { by, signal });
      await record(core.db, by, { kind: "machine.recovered", machineId: row.id, data });
    }).catch((err: unknown) => core.log.error({ err, machine: machine.id }, "cannot bring a machine back"));
  await mapLimited(rows, 4, bringBack);
}

/** Call it before the database is opened, which may need the ballast's room. */
export async function openDiskGuard(options: Parameters<typeof openDiskWatch>[0]): Promise<DiskGuard> {
  const disk = await openDiskWatch(options);
  return {
    ...disk,
    watch: (core) =>
      disk.watch({
        pause: () => pauseMachines(core.host, core.log),
        stop: () => stopMachines(core),
        bringBack: (recovery) => inBackground(core, "bring machines back", bringMachinesBack(core, recovery)),
      }),
  };
}
