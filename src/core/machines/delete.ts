import { type Caller, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { sendOwedBeforeDeletion } from "../effects/owed.ts";
import { withdrawAllOf } from "../effects/speculation.ts";
import { unlessAway } from "../hosts/away.ts";
import { removeAbandonedSnapshots } from "../snapshots/delete.ts";
import { record } from "../timeline/record.ts";
import { readMeter } from "../usage/meter.ts";
import { halt } from "./halt.ts";
import { forgetActivity } from "./idleness.ts";
import { findMachine, type MachineRow, noSuchMachine } from "./rows.ts";

export async function deleteMachine(core: Core, caller: Caller, reference: string): Promise<void> {
  await destroy(core, caller, await findMachine(core, caller, reference, "operate"));
}

/** Notes the deletion at once, whatever else is under way, and resolves when nothing is left. Do not hold the machine's turn. */
export async function destroy(core: Core, by: Caller, machine: MachineRow, reason?: string): Promise<void> {
  await sendOwedBeforeDeletion(core, machine.id);
  const { numUpdatedRows } = await core.db
    .updateTable("machines")
    .set({ desired: "deleted" })
    .where("id", "=", machine.id)
    .where("desired", "!=", "deleted")
    .executeTakeFirst();
  if (numUpdatedRows > 0)
    await record(core.db, by, { kind: "machine.deleted", machineId: machine.id, data: { name: machine.name, reason } });
  core.operations.hurry(machine.id, noSuchMachine(machine.name));
  // On a host that does not answer, it is finished when the host is back, or is lost.
  await unlessAway(finishDeletion(core, machine.id, reason));
}

/** The row goes last, so that a deletion that was cut off is finished at the next start. */
export function finishDeletion(core: Core, machineId: string, reason?: string): Promise<void> {
  return core.operations.run(machineId, async () => {
    const row = await core.db.selectFrom("machines").selectAll().where("id", "=", machineId).executeTakeFirst();
    if (!row) return;
    await halt(core, machineId, { manner: "discard", reason: `the machine was deleted${reason ? `: ${reason}` : ""}` });
    await readMeter(core, machineId);
    // Otherwise a power cut could bring back the row of a disk that is gone.
    await core.store.flush();
    await core.host.storage.removeDisk(row.diskId);
    await core.host.storage.forgetMachine(machineId);
    await core.db.transaction().execute(async (db) => {
      await withdrawAllOf(db, system(row.projectId), machineId);
      // A build step's task is over with its machine. It stays, for the writes that the step made.
      const ended = { endedAt: Date.now(), outcome: "a step of an environment's build" };
      if (row.stepKey) await db.updateTable("tasks").set(ended).where("id", "=", row.taskId).execute();
      await db.deleteFrom("commandKeys").where("holderId", "=", machineId).execute();
      await db.deleteFrom("machines").where("id", "=", machineId).execute();
    });
    forgetActivity(core, machineId);
    await removeAbandonedSnapshots(core, row.projectId);
    await readMeter(core, machineId);
  });
}
