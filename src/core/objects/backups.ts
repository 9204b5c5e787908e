// A machine's disk goes to object storage as a snapshot that stands beside its history: its back-up. Only the latest is kept.
import { BerthError } from "../../contract/errors.ts";
import type { Host } from "../../host/interface/host.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type MachineRow, reload } from "../machines/rows.ts";
import { removeUnwanted } from "../snapshots/delete.ts";
import type { SnapshotRow } from "../snapshots/rows.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { isAtRest, isUploaded, nearestUploaded, requireObjectStore, restingMark } from "./rows.ts";
import { uploadSnapshot } from "./upload.ts";

export function backupsOf(db: Database, machineId: string) {
  return db
    .selectFrom("snapshots")
    .selectAll()
    .where((where) => where.and({ machineId, cause: "backup" }))
    .orderBy("seq", "desc");
}

/** Those that are in use stay, and the latest verified one always is. */
export async function removeOlderBackups(core: Core, { machineId, seq }: SnapshotRow): Promise<void> {
  await removeUnwanted(core, await backupsOf(core.db, machineId).where("seq", "<", seq).execute());
}

/** It then waits for its upload like any snapshot. The caller holds the machine's turn. */
export async function takeBackup(core: Core, machine: MachineRow): Promise<SnapshotRow> {
  const ofDisk = isAtRest(machine) ? restingMark(machine) : machine.diskId;
  const taken =
    isAtRest(machine) && (await backupsOf(core.db, machine.id).where("ofDisk", "=", ofDisk).executeTakeFirst());
  if (taken) return taken;
  const backup = await takeSnapshot(core, system(machine.projectId), machine, { cause: "backup", ofDisk });
  await removeOlderBackups(core, backup);
  return backup;
}

export function requireAtRest(machine: MachineRow): void {
  if (isAtRest(machine)) return;
  throw new BerthError("conflict", `machine "${machine.name}" is ${machine.state}, so its disk is in use`, {
    hint: `berth archive ${machine.name}`,
  });
}

/** Uploads an archived machine's disk now, unless that has been done. The caller holds its turn, and `host` has the disk. */
export async function uploadDisk(core: Core, machine: MachineRow, host: Host = core.host): Promise<MachineRow> {
  requireObjectStore(core, `upload machine "${machine.name}"`);
  const row = await reload(core.db, machine);
  requireAtRest(row);
  if (isUploaded(row)) return row;
  const backup = await takeBackup(core, row);
  await uploadSnapshot(core, backup, host);
  await removeOlderBackups(core, backup);
  return reload(core.db, row);
}

export interface LastUpload {
  snapshot: SnapshotRow;
  asOf: number;
  /** The machine is archived, and this holds all that its disk does. */
  current: boolean;
}

/** The latest verified snapshot of the machine's present disk: its back-up, or one that the disk descends from. */
export async function lastUpload(db: Database, machine: MachineRow): Promise<LastUpload | undefined> {
  const isOfThisDisk = machine.uploadOf?.split(":")[0] === machine.diskId;
  const backups = backupsOf(db, machine.id).where("uploadId", "=", machine.uploadId ?? "");
  const backup = isOfThisDisk ? await backups.executeTakeFirst() : undefined;
  if (backup && isUploaded(machine)) return { snapshot: backup, asOf: backup.createdAt, current: true };
  const ancestor = await nearestUploaded(db, machine.snapshotId);
  const snapshot = backup && (!ancestor || backup.createdAt > ancestor.createdAt) ? backup : ancestor;
  return snapshot && { snapshot, asOf: snapshot.createdAt, current: false };
}
