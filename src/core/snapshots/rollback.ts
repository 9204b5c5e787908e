import type { Rollback, RollbackResult } from "../../contract/api/snapshots.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, idFor } from "../access/caller.ts";
import { copyKeys } from "../commands/keys.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { effectsSince } from "../effects/inspect.ts";
import { rollBackEffects } from "../effects/speculation.ts";
import { runsOnce } from "../live/save.ts";
import { converge } from "../machines/converge.ts";
import { halt } from "../machines/halt.ts";
import {
  change,
  findMachine,
  lookUpMachine,
  type MachineRow,
  operate,
  presentMachine,
  reload,
} from "../machines/rows.ts";
import { needDisk, needSnapshot } from "../objects/fetch.ts";
import { awaitSweep } from "../storage/leftovers.ts";
import { rewindBranch } from "../tasks/branches.ts";
import { record } from "../timeline/record.ts";
import { readMeterSoon } from "../usage/meter.ts";
import { findSnapshot, markUsed, presentSnapshot, type SnapshotRow, snapshotsOf } from "./rows.ts";
import { takeSnapshot } from "./take.ts";

/** Puts another disk under a machine that is stopped. Until the one transaction commits, it still has its old one. */
export async function swapDisk(
  core: Core,
  caller: Caller,
  row: MachineRow,
  diskId: string,
  target: SnapshotRow,
  undoId?: string,
  first?: (db: Database) => Promise<void>,
): Promise<void> {
  await core.db.transaction().execute(async (db) => {
    await first?.(db);
    await markUsed(db, target.id);
    // The one that it leaves was in use until now.
    const { snapshotId: left } = await reload(db, row);
    if (left) await markUsed(db, left);
    const { id: snapshotId, image, imageDigest, savedState } = target;
    await change(db, row, { diskId, snapshotId, image, imageDigest, savedState });
    await rewindBranch(db, row, target.id, undoId);
    await readMeterSoon(db, row.id);
    await copyKeys(db, { from: target.id, to: row.id });
    await rollBackEffects(db, caller, row.id, target);
    await record(db, caller, { kind: "machine.rolledBack", machineId: row.id, data: { snapshotId: target.id } });
  });
  core.commands.nudge(row.id);
  await core.store.flush();
}

export async function rollbackMachine(
  core: Core,
  caller: Caller,
  reference: string,
  input: Rollback,
): Promise<RollbackResult> {
  const machine = await findMachine(core, caller, reference, "operate");
  const target = await findSnapshot(core, caller, input.snapshot, { machine });
  const diskId = idFor(caller, "disk");

  return operate(core, machine, async (before, signal) => {
    // An archived machine stays so. Any other comes back running.
    const finish = async (): Promise<MachineRow> =>
      converge(core, await reload(core.db, before), { by: caller, signal });
    let undo = await snapshotsOf(core.db, caller.projectId)
      .where("id", "=", idFor(caller, "snapshot"))
      .executeTakeFirst();

    if (before.diskId !== diskId) {
      if (input.snapshotFirst) await needDisk(core, before, signal);
      await needSnapshot(core, target.id);
      using _incoming = await holdUnrecorded(core, diskId);
      using _outgoing = await holdUnrecorded(core, before.diskId);
      await awaitSweep(core);
      await core.host.storage.removeDisk(diskId);
      // Before anything stops, so that a full pool leaves the machine running as it was.
      await core.host.storage.createDisk({ machineId: before.id, diskId }, { fromSnapshot: target.id });
      try {
        if (before.desired !== "archived")
          await change(core.db, before, { state: "stopping", desired: "running", reason: null });
        await halt(core, before.id, { manner: "abrupt", reason: "the machine was rolled back", signal });
        // After the stop, so that it holds the very last write. One from a try that crashed is stale, as the machine ran on.
        if (input.snapshotFirst)
          undo = await takeSnapshot(core, undo ? { ...caller, requestId: undefined } : caller, before, {
            cause: "rollback",
            live: before.savedState !== null && !runsOnce(fromJson(before.savedState)),
          });
        await swapDisk(core, caller, before, diskId, target, undo?.id);
      } catch (error) {
        if ((await lookUpMachine(core.db, before.projectId, before.id))?.diskId !== diskId)
          await core.host.storage.removeDisk(diskId);
        await finish();
        throw error;
      }
      await core.host.storage.removeDisk(before.diskId);
    }
    return {
      machine: presentMachine(await finish()),
      undo: undo ? await presentSnapshot(core, undo) : null,
      ...(await effectsSince(core, before, target.createdAt)),
    };
  });
}
