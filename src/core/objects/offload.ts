import type { Offload, OffloadResult } from "../../contract/api/objects.ts";
import { BerthError, unlessGone } from "../../contract/errors.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, type MachineRow, operate, reload } from "../machines/rows.ts";
import { findSnapshot, type SnapshotRow, snapshotsOf } from "../snapshots/rows.ts";
import { requireAtRest, takeBackup } from "./backups.ts";
import { dropDisk, dropSnapshot } from "./drop.ts";
import { isAtRest, isDropped, isUploaded, requireObjectStore } from "./rows.ts";
import { uploadSnapshot } from "./upload.ts";

async function offloadSnapshots(core: Core, caller: Caller, rows: SnapshotRow[]): Promise<number> {
  let dropped = 0;
  for (const row of rows) {
    await unlessGone(uploadSnapshot(core, row));
    if ((await dropSnapshot(core, caller, row)) && row.cause !== "backup") dropped++;
  }
  return dropped;
}

async function offloadMachine(core: Core, caller: Caller, machine: MachineRow): Promise<OffloadResult> {
  await operate(core, machine, async (row) => {
    requireAtRest(row);
    if (!isUploaded(row)) await takeBackup(core, row);
  });
  const own = snapshotsOf(core.db, machine.projectId).where("machineId", "=", machine.id);
  const snapshots = await offloadSnapshots(core, caller, await own.where("dropped", "=", 0).orderBy("seq").execute());
  return { disks: Number(await dropDisk(core, caller, await reload(core.db, machine))), snapshots };
}

/** The machine's turn is not held while bytes move, so it can be resumed meanwhile. Its disk then stays. */
export async function offload(core: Core, caller: Caller, input: Offload): Promise<OffloadResult> {
  requireScope(caller, "operate");
  requireObjectStore(core, "offload");
  const reference = input.machine ?? input.snapshot;
  if (reference === undefined || (input.machine !== undefined && input.snapshot !== undefined)) {
    throw new BerthError("invalid_argument", "give either a machine or a snapshot", {
      hint: "berth offload MACHINE, or berth offload MACHINE@SNAPSHOT",
      field: "machine",
    });
  }
  if (input.snapshot !== undefined) {
    const row = await findSnapshot(core, caller, reference, { ownOnly: true });
    return { disks: 0, snapshots: await offloadSnapshots(core, caller, [row]) };
  }

  const machine = await findMachine(core, caller, reference, "operate");
  const first = await offloadMachine(core, caller, machine);
  const row = await reload(core.db, machine);
  if (isDropped(row) || !isAtRest(row)) return first;
  // The disk turned out to hold more than its upload.
  const { disks, snapshots } = await offloadMachine(core, caller, row);
  return { disks, snapshots: first.snapshots + snapshots };
}
