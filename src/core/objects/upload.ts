// Sends snapshots and images to object storage. An upload's row comes before its objects, so that all can be found
// and deleted, and it gets its checksum once they have been read back.
import { BerthError } from "../../contract/errors.ts";
import type { Host } from "../../host/interface/host.ts";
import type { Uploaded, UploadRef, UploadSource } from "../../host/interface/objects.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import { type Core } from "../core.ts";
import { newId } from "../ids.ts";
import { measured, noSuchSnapshot, type SnapshotRow } from "../snapshots/rows.ts";
import { record } from "../timeline/record.ts";
import { removeCopy } from "./drop.ts";
import { folderFor, nearestUploaded, snapshotById, type UploadRow, uploadTurn, verifiedUploads } from "./rows.ts";
import { releasePacks } from "./sweep.ts";

type Subject = Pick<UploadRow, "kind" | "subject" | "name" | "folder">;

/** Takes up an earlier try if there is one, and holds the bases' packs so that no sweep deletes them meanwhile. */
async function begin(db: Database, subject: Subject, baseIds: string[]): Promise<{ id: string; bases: UploadRef[] }> {
  const { folder } = subject;
  const earlier = await db
    .selectFrom("uploads")
    .select("id")
    .where((where) => where.and({ subject: subject.subject, folder, checksum: null, retiredAt: null }))
    .executeTakeFirst();
  const id = earlier?.id ?? newId("upload");
  if (!earlier) {
    await db
      .insertInto("uploads")
      .values({ ...subject, id, createdAt: Date.now() })
      .execute();
  }
  await releasePacks(db, id);
  const bases: UploadRef[] = [];
  for (const baseId of new Set(baseIds)) {
    const usable = verifiedUploads(db).where((where) => where.and({ id: baseId, folder, suspect: 0 }));
    const base = await usable.executeTakeFirst();
    if (!base) continue;
    bases.push(base);
    for (const held of await db.selectFrom("uploadPacks").selectAll().where("uploadId", "=", baseId).execute())
      await holdPacks(db, id, held.ownerId, fromJson(held.packs));
  }
  return { id, bases };
}

async function holdPacks(db: Database, uploadId: string, ownerId: string, packs: string[]): Promise<void> {
  await db
    .insertInto("uploadPacks")
    .values({ uploadId, ownerId, packs: toJson(packs) })
    .execute();
}

async function finish(db: Database, id: string, { checksum, bytes, sent, packs }: Uploaded): Promise<void> {
  const { numUpdatedRows } = await db
    .updateTable("uploads")
    .set({ checksum, bytes, sent })
    .where((where) => where.and({ id, retiredAt: null }))
    .executeTakeFirst();
  if (numUpdatedRows === 0n)
    throw new BerthError("not_found", "what was being uploaded was deleted meanwhile", { hint: "nothing is owed" });
  await releasePacks(db, id);
  for (const [ownerId, names] of Object.entries(packs)) await holdPacks(db, id, ownerId, names);
}

async function send(
  core: Core,
  host: Host,
  plan: { subject: Subject; source: UploadSource; baseIds: string[] },
  also: (db: Database, id: string, result: Uploaded) => Promise<void> = async () => undefined,
): Promise<void> {
  const { subject, source } = plan;
  const { id, bases } = await core.db.transaction().execute((db) => begin(db, subject, plan.baseIds));
  await core.store.flush();
  const result = await host.objects.upload({ id, folder: subject.folder, source, bases }, core.operations.closed);
  await core.db.transaction().execute(async (db) => {
    await finish(db, id, result);
    await also(db, id, result);
  });
  await core.store.flush();
}

/** `host` has the image. It is sent once, whichever projects stand on it, and its digest vouches for it on arrival. */
export function uploadImage(core: Core, digest: string, host: Host = core.host): Promise<void> {
  return core.turns.take(uploadTurn(digest), async () => {
    const folder = await folderFor(core, "images");
    const present = verifiedUploads(core.db).where((where) => where.and({ subject: digest, folder, suspect: 0 }));
    if (await present.executeTakeFirst()) return;
    const name = (await host.images.list()).find((image) => image.digest === digest)?.name ?? null;
    const subject = { kind: "image", subject: digest, name, folder } as const;
    await send(core, host, { subject, source: { kind: "image", digest }, baseIds: [] });
  });
}

/** The uploads that have most in common with a snapshot: its machine's latest, and its nearest ancestor's. */
async function basesOf(db: Database, { machineId, parentId }: SnapshotRow): Promise<string[]> {
  const machine = await db.selectFrom("machines").select("uploadId").where("id", "=", machineId).executeTakeFirst();
  const latest = await db
    .selectFrom("snapshots")
    .select("uploadId")
    .where("machineId", "=", machineId)
    .where("uploadId", "is not", null)
    .orderBy("seq", "desc")
    .executeTakeFirst();
  return [latest, machine, await nearestUploaded(db, parentId)].flatMap((row) => row?.uploadId ?? []);
}

async function noteUploaded(db: Database, row: SnapshotRow, uploadId: string, result: Uploaded): Promise<void> {
  const { id, machineId, name, cause } = row;
  const done = { uploadId, uploadError: null, uploadRetryAt: 0 };
  const { numUpdatedRows } = await db
    .updateTable("snapshots")
    .set({ ...done, ofDisk: null })
    .where("id", "=", id)
    .executeTakeFirst();
  if (numUpdatedRows === 0n) throw noSuchSnapshot(id);
  if (row.ofDisk !== null) {
    await db
      .updateTable("machines")
      .set({ ...done, uploadOf: row.ofDisk, uploadAsOf: row.createdAt })
      .where("id", "=", machineId)
      .where((where) => where.or([where("uploadAsOf", "is", null), where("uploadAsOf", "<=", row.createdAt)]))
      .execute();
  }
  const data = { snapshotId: id, name, cause, bytes: result.bytes, sent: result.sent };
  await record(db, system(row.projectId), { kind: "snapshot.uploaded", machineId, data });
}

/** With its image. `host` has both. It does nothing if the snapshot is there already. */
export function uploadSnapshot(core: Core, { id }: Pick<SnapshotRow, "id">, host: Host = core.host): Promise<void> {
  return core.turns.take(uploadTurn(id), async () => {
    const row = await snapshotById(core.db, id);
    if (!row) throw noSuchSnapshot(id);
    if (row.uploadId) return;
    // While there is a copy to measure.
    await measured(core, [row]);
    await uploadImage(core, row.imageDigest, host);
    const folder = await folderFor(core, row.projectId);
    const subject = { kind: "snapshot", subject: id, name: null, folder } as const;
    const plan = {
      subject,
      source: { kind: "snapshot", snapshotId: id } as const,
      baseIds: await basesOf(core.db, row),
    };
    await send(core, host, plan, (db, uploadId, result) => noteUploaded(db, row, uploadId, result));
    // A back-up is of use only elsewhere. Here it would hold deleted data against the machine's limit.
    const uploaded = row.ofDisk === null ? undefined : await snapshotById(core.db, id);
    if (uploaded) await removeCopy(core, uploaded, host);
  });
}
