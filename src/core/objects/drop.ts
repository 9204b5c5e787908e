// Drops local copies, each only after all of its upload has been read back, just now.
import { BerthError, hasCode } from "../../contract/errors.ts";
import type { Host } from "../../host/interface/host.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { change, diskOf, type MachineRow, operate } from "../machines/rows.ts";
import { measured, type SnapshotRow } from "../snapshots/rows.ts";
import { record } from "../timeline/record.ts";
import { readMeterSoon } from "../usage/meter.ts";
import { copyTurn } from "./fetch.ts";
import { HAS_LOCAL_DISK, isDropped, isUploaded, snapshotById, uploadById } from "./rows.ts";

/** Without a line of its own, a `.dropped` event reads as a count of events that were left out. */
const OFF_HOST = "is now only in object storage";

/** Whatever may share the damaged object, and still has a local copy, is sent again from that. */
async function distrust(db: Database, uploadId: string): Promise<void> {
  const owners = db.selectFrom("uploadPacks").select("ownerId").where("uploadId", "=", uploadId);
  const sharers = db.selectFrom("uploadPacks").select("uploadId").where("ownerId", "in", owners);
  await db.updateTable("uploads").set({ suspect: 1 }).where("id", "in", sharers).execute();
  await db
    .updateTable("snapshots")
    .set({ uploadId: null })
    .where("uploadId", "in", sharers)
    .where("dropped", "=", 0)
    .execute();
  await db
    .updateTable("machines")
    .set({ uploadId: null, uploadOf: null, uploadAsOf: null })
    .where("uploadId", "in", sharers)
    .where(HAS_LOCAL_DISK)
    .execute();
}

async function verify(core: Core, by: Caller, host: Host, it: { uploadId: string; machineId: string; what: string }) {
  const upload = await uploadById(core.db, it.uploadId);
  if (!upload) return undefined;
  try {
    await host.objects.verify(upload, core.operations.closed);
    return upload;
  } catch (cause) {
    if (!hasCode(cause, "invalid_archive")) throw cause;
    await core.db.transaction().execute(async (db) => {
      await distrust(db, upload.id);
      await record(db, by, { kind: "upload.damaged", machineId: it.machineId, data: { reason: cause.message } });
    });
    throw new BerthError(cause.code, `${it.what} stays on its host, as ${cause.message}`, {
      hint: "it is being uploaded afresh, so try again",
      cause,
    });
  }
}

/** False if it was used or changed meanwhile, or is not uploaded. Do not hold the machine's turn. */
export async function dropDisk(core: Core, by: Caller, machine: MachineRow, host: Host = core.host): Promise<boolean> {
  const { id: machineId, uploadId, diskId } = machine;
  if (!uploadId || isDropped(machine) || !isUploaded(machine)) return false;
  const upload = await verify(core, by, host, { uploadId, machineId, what: `the disk of machine "${machine.name}"` });
  if (!upload) return false;
  // The rows cannot tell: a database that was put back to an earlier time knows nothing of the boots since.
  const outgrown = await host.objects.differs({ upload, disk: diskOf(machine) }, core.operations.closed);
  return operate(core, machine, async (row) => {
    if (row.uploadId !== uploadId || isDropped(row) || !isUploaded(row)) return false;
    if (outgrown) {
      // It now counts as an earlier back-up of this disk, so another is due.
      await change(core.db, row, { uploadOf: diskId });
      return false;
    }
    using _unrecorded = await holdUnrecorded(core, diskId);
    await core.db.transaction().execute(async (db) => {
      const dropped = await change(db, row, { droppedDiskId: diskId, uploadError: null });
      if (dropped.uploadId !== uploadId) throw foundDamaged(`machine "${row.name}"`);
      await readMeterSoon(db, machineId);
      await record(db, by, { kind: "machine.dropped", machineId, summary: `its disk ${OFF_HOST}` });
    });
    // Otherwise a power cut could bring back a row that counts on the disk.
    await core.store.flush();
    await host.storage.removeDisk(diskId);
    return true;
  });
}

function foundDamaged(what: string): BerthError {
  return new BerthError("conflict", `the upload of ${what} shares an object that was found damaged just now`, {
    hint: "it is being uploaded afresh, so try again",
  });
}

/** False if it was used or deleted meanwhile, or is not uploaded. */
export async function dropSnapshot(
  core: Core,
  by: Caller,
  { id }: SnapshotRow,
  host: Host = core.host,
): Promise<boolean> {
  const row = await snapshotById(core.db, id);
  if (!row?.uploadId || row.dropped) return false;
  const { uploadId, machineId, name } = row;
  if (!(await verify(core, by, host, { uploadId, machineId, what: `snapshot ${row.machineName}@${name ?? id}` })))
    return false;
  // They are measured against it.
  await measured(core, await core.db.selectFrom("snapshots").selectAll().where("parentId", "=", id).execute());
  if (!(await removeCopy(core, row, host))) return false;
  const summary = `snapshot ${name ?? id} ${OFF_HOST}`;
  await record(core.db, by, { kind: "snapshot.dropped", machineId, data: { snapshotId: id, name }, summary });
  return true;
}

/** The caller has verified the row's upload. False if the snapshot has been used or changed since the row was read. */
export function removeCopy(
  core: Core,
  { id, machineId, uploadId, lastUsedAt }: SnapshotRow,
  host: Host,
): Promise<boolean> {
  return core.turns.take(copyTurn(id), async () => {
    using _unrecorded = await holdUnrecorded(core, id);
    const { numUpdatedRows } = await core.db
      .updateTable("snapshots")
      .set({ dropped: 1, uploadError: null })
      .where((where) => where.and({ id, uploadId, lastUsedAt, dropped: 0 }))
      .where("uploadId", "is not", null)
      .executeTakeFirst();
    if (numUpdatedRows === 0n) return false;
    await readMeterSoon(core.db, machineId);
    // Otherwise a power cut could bring back a row that counts on the copy.
    await core.store.flush();
    await host.storage.removeSnapshot(id);
    return true;
  });
}
