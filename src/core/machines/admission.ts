import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import type { HostCapacity } from "../../host/interface/host.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";
import { inFleet } from "../hosts/fleet.ts";
import { admitWhereItIs } from "../hosts/place.ts";
import { DISK_TO_CREATE, memoryShortage } from "./room.ts";

/** Runs `claim`, which notes in the database that the machine takes `wanted` bytes, only if there is room. */
export function admit<T>(core: Core, machine: { id: string; wanted: number }, claim: () => Promise<T>): Promise<T> {
  if (inFleet(core)) return admitWhereItIs(core, machine, claim);
  return core.turns.take("admission", async () => {
    const [capacity, started] = await Promise.all([
      core.host.capacity(),
      core.db
        .selectFrom("machines")
        .select("settings")
        .where("desired", "in", ["running", "asleep"])
        .where("state", "not in", ["archived", "failed"])
        .where("id", "!=", machine.id)
        .execute(),
    ]);
    const promised = started.reduce((sum, row) => sum + fromJson(row.settings).memory, 0);
    const shortage = memoryShortage({
      wanted: machine.wanted,
      promised,
      overcommit: core.settings.overcommit,
      capacity,
    });
    if (!shortage) return claim();
    throw new BerthError("no_capacity", `the host is full: ${shortage}`, {
      hint: "try again later, ask for less memory, or archive or delete a machine",
    });
  });
}

/** Only new machines are refused for want of disk. One that exists must start, so that its files can be deleted. */
export function checkDiskRoom({ diskRoom }: HostCapacity): void {
  if (diskRoom >= DISK_TO_CREATE) return;
  throw new BerthError("no_capacity", `the host is full: its storage pool has room for only ${formatSize(diskRoom)}`, {
    hint: "`berth df` shows where the space is; delete machines or snapshots, run `berth prune`, or free space on the host",
  });
}
