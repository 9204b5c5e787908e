// Brings images, snapshots and disks from object storage to a host.
import { BerthError, hasCode } from "../../contract/errors.ts";
import type { Host } from "../../host/interface/host.ts";
import type { FetchTarget, UploadRef } from "../../host/interface/objects.ts";
import { system } from "../access/caller.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { hostForDropped } from "../hosts/dropped.ts";
import { change, diskOf, type MachineRow, reload } from "../machines/rows.ts";
import { markUsed, noSuchSnapshot, type SnapshotRow } from "../snapshots/rows.ts";
import { awaitSweep } from "../storage/leftovers.ts";
import { record } from "../timeline/record.ts";
import { isBorrowed, isDropped, isUploaded, snapshotById, uploadById, verifiedUploads } from "./rows.ts";

/** Held while a snapshot's local copy comes or goes. */
export const copyTurn = (snapshotId: string): string => `copy:${snapshotId}`;

function notUploaded(what: string): BerthError {
  return new BerthError("unavailable", `${what} is not in object storage`, {
    hint: "`berth df` shows which uploads are waiting, and why",
  });
}

async function fetch(host: Host, what: string, job: { upload: UploadRef; into: FetchTarget }, signal?: AbortSignal) {
  try {
    await host.objects.fetch(job, signal);
  } catch (cause) {
    if (!hasCode(cause, "unavailable", "permission_denied", "invalid_archive", "disk_full")) throw cause;
    throw new BerthError(cause.code, `cannot fetch ${what}: ${cause.message}`, { hint: cause.hint, cause });
  }
}

export async function bringImage(core: Core, digest: string, host: Host = core.host): Promise<void> {
  if ((await host.images.list()).some((image) => image.digest === digest)) return;
  const what = `image ${digest.slice(0, 12)}`;
  const uploads = verifiedUploads(core.db).select("name").where("subject", "=", digest);
  const found = await uploads.orderBy("suspect").orderBy("seq", "desc").executeTakeFirst();
  if (!found) throw notUploaded(what);
  const { name, ...upload } = found;
  try {
    await fetch(host, what, { upload, into: { kind: "image", digest, name: name ?? "fetched" } });
  } catch (error) {
    // The next upload of a snapshot that stands on it sends it afresh.
    if (hasCode(error, "invalid_archive"))
      await core.db.updateTable("uploads").set({ suspect: 1 }).where("id", "=", upload.id).execute();
    throw error;
  }
}

/** The caller holds `copyTurn`. */
async function fetchSnapshot(core: Core, row: SnapshotRow, host: Host): Promise<void> {
  const { id, machineId, parentId } = row;
  const what = `snapshot ${row.machineName}@${row.name ?? id}`;
  const upload = await uploadById(core.db, row.uploadId);
  if (!upload) throw notUploaded(what);
  await bringImage(core, row.imageDigest, host);
  const machine = await core.db.selectFrom("machines").selectAll().where("id", "=", machineId).executeTakeFirst();
  const child = await core.db
    .selectFrom("snapshots")
    .select("id")
    .where((where) => where.and({ parentId: id, dropped: 0 }))
    .executeTakeFirst();
  const like = {
    snapshotIds: [parentId, child?.id, machine?.originId].flatMap((each) => each ?? []),
    diskIds: machine ? [machine.diskId] : [],
  };
  using _unrecorded = await holdUnrecorded(core, id);
  await awaitSweep(core);
  await fetch(host, what, {
    upload,
    into: { kind: "snapshot", snapshotId: id, machineId, machineIsGone: !machine, like },
  });
  if (!row.dropped) return;
  const forgotten = (await isBorrowed(core.db, upload)) && { uploadId: null };
  const { numUpdatedRows } = await core.db
    .updateTable("snapshots")
    .set({ dropped: 0, lastUsedAt: Date.now(), ...forgotten })
    .where("id", "=", id)
    .executeTakeFirst();
  if (numUpdatedRows === 0n) {
    await host.storage.removeSnapshot(id);
    throw noSuchSnapshot(id);
  }
  const data = { snapshotId: id, name: row.name };
  await record(core.db, system(row.projectId), { kind: "snapshot.fetched", machineId, data });
}

/** With its image. It does nothing if `host` has both. */
export function bringSnapshot(core: Core, id: string, host: Host = core.host): Promise<void> {
  return core.turns.take(copyTurn(id), async () => {
    const row = await snapshotById(core.db, id);
    if (!row) throw noSuchSnapshot(id);
    await fetchSnapshot(core, row, host);
  });
}

/** Call it before a snapshot is read or copied. It comes back if it was dropped, and a drop that is under way gives up. */
export async function needSnapshot(core: Core, id: string): Promise<void> {
  if (!(await snapshotById(core.db, id))?.uploadId) return;
  await core.turns.take(copyTurn(id), async () => {
    await markUsed(core.db, id);
    const row = await snapshotById(core.db, id);
    // In a fleet it comes to whichever host turns out to need it.
    if (row?.dropped && !core.fleet) await fetchSnapshot(core, row, core.host);
  });
}

/** Puts an archived machine's disk on `host`, in place of any older copy there. The caller holds the machine's turn. */
export async function bringDisk(
  core: Core,
  machine: MachineRow,
  host: Host = core.host,
  signal?: AbortSignal,
): Promise<MachineRow> {
  const row = await reload(core.db, machine);
  const what = `the disk of machine "${row.name}"`;
  const upload = isUploaded(row) ? await uploadById(core.db, row.uploadId) : undefined;
  if (!upload) throw notUploaded(what);
  await bringImage(core, row.imageDigest, host);
  const origin = await snapshotById(core.db, row.originId);
  // What a fork began with does not count against its limit, so that comes first and is shared. The disk can do without.
  if (origin?.uploadId) {
    await bringSnapshot(core, origin.id, host).catch((error: unknown) => {
      if (!hasCode(error, "invalid_archive", "not_found")) throw error;
    });
  }
  const snapshotIds = [row.snapshotId, row.originId].flatMap((each) => each ?? []);
  const into = { kind: "disk" as const, ...diskOf(row), like: { snapshotIds, diskIds: [row.diskId] } };
  using _unrecorded = await holdUnrecorded(core, row.diskId);
  await awaitSweep(core);
  await fetch(host, what, { upload, into }, signal);

  const forgotten = (await isBorrowed(core.db, upload)) && { uploadId: null, uploadOf: null, uploadAsOf: null };
  const fetched = await core.db.transaction().execute(async (db) => {
    // Every file is new to the host, which is not a change to report.
    await db.deleteFrom("surveys").where("diskId", "=", row.diskId).execute();
    await record(db, system(row.projectId), { kind: "machine.fetched", machineId: row.id });
    return change(db, row, { droppedDiskId: null, fetchedAt: Date.now(), ...forgotten });
  });
  // Otherwise, after a power cut, the upload would be fetched again over newer work.
  await core.store.flush();
  return fetched;
}

/**
 * One host has a disk that is said to be dropped if its database was put back to an earlier time. The disk then holds
 * all that the upload does, or newer work, which a fetch would replace. In a fleet such a disk may be the older one.
 */
async function keepDiskFound(core: Core, row: MachineRow): Promise<boolean> {
  if (core.fleet) return false;
  using _unrecorded = await holdUnrecorded(core, row.diskId);
  await awaitSweep(core);
  if (!(await core.host.storage.list()).disks.includes(row.diskId)) return false;
  await change(core.db, row, { droppedDiskId: null, uploadId: null, uploadOf: null, uploadAsOf: null });
  await core.store.flush();
  return true;
}

/** Call it before a machine's disk is used, holding its turn. */
export async function needDisk(core: Core, machine: MachineRow, signal?: AbortSignal): Promise<void> {
  if (!isDropped(machine) || !isDropped(await reload(core.db, machine))) return;
  if (!(await keepDiskFound(core, machine)))
    await bringDisk(core, machine, await hostForDropped(core, machine), signal);
}
