import type { CreateSnapshot, Snapshot, SnapshotCause } from "../../contract/api/snapshots.ts";
import { BerthError } from "../../contract/errors.ts";
import { toJson } from "../../store/json.ts";
import { type Caller, idFor } from "../access/caller.ts";
import { copyKeys } from "../commands/keys.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { settleDesktop } from "../desktop/calls.ts";
import { saveKnowledge } from "../effects/knowledge.ts";
import { checkLive, snapshotWithMemory } from "../live/save.ts";
import { change, diskOf, findMachine, type MachineRow, operate, reload } from "../machines/rows.ts";
import { needDisk } from "../objects/fetch.ts";
import { noteServices } from "../services/definitions.ts";
import { awaitSweep } from "../storage/leftovers.ts";
import { record } from "../timeline/record.ts";
import { presentSnapshot, type SnapshotRow, snapshotsOf } from "./rows.ts";

export async function createSnapshot(
  core: Core,
  caller: Caller,
  reference: string,
  input: CreateSnapshot,
): Promise<Snapshot> {
  const machine = await findMachine(core, caller, reference, "operate");
  checkLive(machine, input);
  return presentSnapshot(
    core,
    await operate(core, machine, (row) => takeSnapshot(core, caller, row, { ...input, cause: "request" })),
  );
}

async function snapshotDisk(core: Core, machine: MachineRow, id: string): Promise<{ savedState: null; at: number }> {
  const at = Date.now();
  await core.host.storage.createSnapshot(diskOf(machine), id);
  return { savedState: null, at };
}

/** Works in any state, and wakes nothing. The caller holds the machine's turn. */
export async function takeSnapshot(
  core: Core,
  caller: Caller,
  machine: MachineRow,
  options: {
    cause: SnapshotCause;
    name?: string | undefined;
    labels?: Record<string, string> | undefined;
    live?: boolean | undefined;
    /** For a back-up, which stands beside the machine's history and is not part of it. */
    ofDisk?: string;
  },
): Promise<SnapshotRow> {
  const { cause, name = null, labels = {}, ofDisk } = options;
  const id = idFor(caller, "snapshot");
  const own = snapshotsOf(core.db, machine.projectId).where("machineId", "=", machine.id);
  const retried = await own.where("id", "=", id).executeTakeFirst();
  if (retried) return retried;
  if (name !== null && (await own.where("name", "=", name).executeTakeFirst())) {
    throw new BerthError("already_exists", `machine "${machine.name}" already has a snapshot "${name}"`, {
      hint: `choose another name, or delete that one: berth snapshots rm ${machine.name}@${name}`,
      field: "name",
    });
  }

  await needDisk(core, machine);
  if (machine.state === "running") await settleDesktop(core, machine);
  // The row comes after the data, so a snapshot that is reported as taken always restores.
  using _unrecorded = await holdUnrecorded(core, id);
  // A try that crashed may have left one under this id.
  if (caller.requestId) await awaitSweep(core).then(() => core.host.storage.removeSnapshot(id));
  const beganAt = Date.now();
  try {
    const { savedState, at: takenAt } = await (options.live ? snapshotWithMemory : snapshotDisk)(core, machine, id);
    const row = await core.db.transaction().execute(async (db) => {
      // Read again: deleting a snapshot moves its machines to its parent, and does not wait for their turn.
      const { projectId, snapshotId: parentId, image, imageDigest, isolation, settings } = await reload(db, machine);
      if (!ofDisk) await change(db, machine, { snapshotId: id });
      await copyKeys(db, { from: machine.id, to: id, endedBy: takenAt });
      // It was in use until now, so its retention starts here.
      await db.updateTable("snapshots").set({ lastUsedAt: takenAt }).where("id", "=", parentId).execute();
      await record(db, caller, {
        kind: "snapshot.taken",
        machineId: machine.id,
        data: { snapshotId: id, name, cause, live: options.live },
      });
      const taken = await db
        .insertInto("snapshots")
        .values({
          id,
          projectId,
          machineId: machine.id,
          machineName: machine.name,
          name,
          parentId,
          cause,
          labels: toJson(labels),
          image,
          imageDigest,
          isolation,
          settings,
          savedState,
          ofDisk,
          createdAt: takenAt,
          lastUsedAt: takenAt,
        })
        .returningAll()
        .executeTakeFirstOrThrow();
      await noteServices(db, { machineId: machine.id, snapshotId: id });
      await saveKnowledge(db, taken, beganAt);
      return taken;
    });
    await core.store.flush();
    return row;
  } catch (error) {
    if (!(await own.where("id", "=", id).executeTakeFirst())) await core.host.storage.removeSnapshot(id);
    throw error;
  }
}
