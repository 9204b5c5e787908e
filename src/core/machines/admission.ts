// Whether the host has room. Memory limits are ceilings that few machines reach, so they are overcommitted.
import { BerthError } from "../../contract/errors.ts";
import { formatSize, MiB } from "../../contract/units.ts";
import type { HostCapacity } from "../../host/interface/host.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";

const MEMORY_TO_START = 256 * MiB;
const DISK_TO_CREATE = 128 * MiB;

/** Why a machine of `wanted` bytes of memory cannot start, if it cannot. */
export function memoryShortage(options: {
  wanted: number;
  promised: number;
  overcommit: number;
  capacity: HostCapacity;
}): string | undefined {
  const { wanted, promised, overcommit, capacity } = options;
  if (promised + wanted > overcommit * capacity.memory) {
    const ceiling = `${overcommit} times its ${formatSize(capacity.memory)}`;
    return `machines are already promised ${formatSize(promised)} of memory, and ${formatSize(wanted)} more would pass ${ceiling}`;
  }
  if (capacity.memoryAvailable < MEMORY_TO_START)
    return `only ${formatSize(capacity.memoryAvailable)} of its memory is available`;
  return undefined;
}

/** Runs `claim`, which notes in the database that the machine takes `wanted` bytes, only if there is room. */
export function admit<T>(core: Core, machine: { id: string; wanted: number }, claim: () => Promise<T>): Promise<T> {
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
