import { sql } from "kysely";
import type { Upload } from "../../contract/api/objects.ts";
import { BerthError } from "../../contract/errors.ts";
import type { UploadRef } from "../../host/interface/objects.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { timeOf } from "../pages.ts";

export type UploadRow = Row<"uploads">;
type MachineRow = Row<"machines">;
type SnapshotRow = Row<"snapshots">;

/** Times are seconds. */
export interface ObjectSettings {
  /** Without it, nothing is uploaded. */
  url?: string | undefined;
  dropAfter?: number | undefined;
  keepRemoved: number;
  uploadsAtOnce: number;
}

export function requireObjectStore(core: Core, doing: string, field?: string): string {
  const { url } = core.settings.objects;
  if (url) return url;
  throw new BerthError("unsupported", `cannot ${doing}: this server has no object storage`, {
    hint: "the operator sets objects.url in config.yaml, or BERTH_OBJECTS_URL: see docs/object-storage.md",
    field,
  });
}

export function checkBackups(core: Core, { backupEvery }: { backupEvery?: number | null | undefined }): void {
  if (backupEvery) requireObjectStore(core, "back a machine up", "backupEvery");
}

async function storeId(db: Database): Promise<string> {
  const read = (from: Database) => from.selectFrom("objectStores").select("id").executeTakeFirst();
  const make = async (within: Database) =>
    (await read(within)) ??
    within
      .insertInto("objectStores")
      .values({ id: newId("objectStore") })
      .returning("id")
      .executeTakeFirstOrThrow();
  return ((await read(db)) ?? (await db.transaction().execute(make))).id;
}

/** Each project has a folder of its own and draws on no other's, so none can learn or spoil what another has stored. */
export async function folderFor(core: Core, owner: string): Promise<string> {
  return `${requireObjectStore(core, "upload")}/v1/${await storeId(core.db)}/${owner}`;
}

/** The home that this one was restored from wrote it, and may still be using it. It is read, and never deleted. */
export async function isBorrowed(db: Database, { folder }: Pick<UploadRow, "folder">): Promise<boolean> {
  return folder.split("/").at(-2) !== (await storeId(db));
}

/** Whoever holds it may be writing to the store. */
export const uploadTurn = (subject: string): string => `upload:${subject}`;

export function verifiedUploads(db: Database) {
  return db
    .selectFrom("uploads")
    .select(["id", "folder", "checksum"])
    .where("checksum", "is not", null)
    .where("retiredAt", "is", null)
    .$narrowType<{ checksum: string }>();
}

export function uploadById(db: Database, id: string | null): Promise<UploadRef | undefined> {
  return verifiedUploads(db)
    .where("id", "=", id ?? "")
    .executeTakeFirst();
}

export function snapshotById(db: Database, id: string | null): Promise<SnapshotRow | undefined> {
  return db
    .selectFrom("snapshots")
    .selectAll()
    .where("id", "=", id ?? "")
    .executeTakeFirst();
}

/** The nearest snapshot that is uploaded, of this one and its ancestors. */
export async function nearestUploaded(db: Database, id: string | null): Promise<SnapshotRow | undefined> {
  let row = await snapshotById(db, id);
  while (row && !row.uploadId) row = await snapshotById(db, row.parentId);
  return row;
}

/** A disk that is at rest changes only with its id or with a boot. */
export const restingMark = ({ diskId, generation }: MachineRow): string => `${diskId}:${generation}`;
export const RESTING_MARK = sql<string>`machines."diskId" || ':' || machines.generation`;
export const HAS_LOCAL_DISK = sql<boolean>`coalesce(machines."droppedDiskId", '') <> machines."diskId"`;

export const isAtRest = (row: MachineRow): boolean => row.state === "archived" && row.desired === "archived";
export const isDropped = (row: MachineRow): boolean => row.droppedDiskId === row.diskId;
/** Its upload holds all that its disk does. */
export const isUploaded = (row: MachineRow): boolean =>
  isDropped(row) || (isAtRest(row) && row.uploadOf === restingMark(row));

export function presentMachineUpload(row: MachineRow): Upload | null {
  const { uploadAsOf, uploadError: error } = row;
  if (uploadAsOf === null && error === null) return null;
  const isWaiting = error !== null || (isAtRest(row) && !isUploaded(row));
  return { state: isDropped(row) ? "dropped" : isWaiting ? "waiting" : "uploaded", asOf: timeOf(uploadAsOf), error };
}

export function presentSnapshotUpload(core: Core, row: SnapshotRow): Upload | null {
  const { uploadId, uploadError: error } = row;
  if (uploadId) return { state: row.dropped ? "dropped" : "uploaded", asOf: timeOf(row.createdAt), error };
  return core.settings.objects.url ? { state: "waiting", asOf: null, error } : null;
}
