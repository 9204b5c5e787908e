// Deletes the objects that nothing needs. A pack stays for as long as a row of uploadPacks names it, and such a row is only
// ever copied from an upload that is not retired. So what a sweep finds unneeded, no upload can come to need.
import { type SqlBool, sql } from "kysely";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { isBorrowed, uploadTurn } from "./rows.ts";

const AT_A_TIME = 200;
/** An image may be on its way to a machine that has no row yet. */
const NEW_IMAGE_MS = 3600_000;

const SNAPSHOT_IS_NEEDED = sql<SqlBool>`(
  exists (select 1 from snapshots where snapshots."uploadId" = uploads.id)
  or exists (select 1 from machines where machines."uploadId" = uploads.id)
  or (uploads.checksum is null
    and exists (select 1 from snapshots where snapshots.id = uploads.subject and snapshots."uploadId" is null)))`;
const IMAGE_IS_NEEDED = sql<SqlBool>`uploads.subject in (select "imageDigest" from machines union select "imageDigest" from snapshots union select digest from "imageNames")`;

export async function releasePacks(db: Database, uploadId: string): Promise<void> {
  const owners = db.selectFrom("uploadPacks").select("ownerId").where("uploadId", "=", uploadId);
  await db
    .updateTable("uploads")
    .set((set) => ({ unswept: set("unswept", "+", 1) }))
    .where("id", "in", owners)
    .execute();
  await db.deleteFrom("uploadPacks").where("uploadId", "=", uploadId).execute();
}

function retireUploads(db: Database) {
  return db
    .updateTable("uploads")
    .set((set) => ({ retiredAt: Date.now(), unswept: set("unswept", "+", 1) }))
    .where("retiredAt", "is", null);
}

export async function sweepObjects(core: Core): Promise<void> {
  const { db } = core;
  if (!(await db.selectFrom("uploads").select("id").limit(1).executeTakeFirst())) return;
  await retireUploads(db).where("kind", "=", "snapshot").where(sql<SqlBool>`not ${SNAPSHOT_IS_NEEDED}`).execute();
  await retireUploads(db)
    .where("kind", "=", "image")
    .where("createdAt", "<", Date.now() - NEW_IMAGE_MS)
    .where(sql<SqlBool>`not (${IMAGE_IS_NEEDED})`)
    .execute();

  const due = db
    .selectFrom("uploads")
    .selectAll()
    .where("retiredAt", "<", Date.now() - core.settings.objects.keepRemoved * 1000)
    .where("unswept", ">", 0)
    .orderBy("seq", "desc")
    .limit(AT_A_TIME);
  for (const { id } of await due.execute()) await db.transaction().execute((within) => releasePacks(within, id));
  // Otherwise a power cut could bring back the row of an upload that is gone.
  await core.store.flush();

  const swept = [];
  for (const upload of await due.execute()) {
    // Its host may still be writing.
    if (upload.checksum === null && (await core.turns.taken(uploadTurn(upload.subject)))) continue;
    const users = await db.selectFrom("uploadPacks").select("packs").where("ownerId", "=", upload.id).execute();
    const keep = [...new Set(users.flatMap(({ packs }) => fromJson(packs)))];
    swept.push({ ...upload, keep, borrowed: await isBorrowed(db, upload) });
  }
  const own = swept.filter(({ borrowed }) => !borrowed).map(({ folder, id, keep }) => ({ folder, id, keep }));
  if (own.length > 0) await core.host.objects.remove(own, core.operations.closed);
  for (const { id, keep, unswept } of swept) {
    await db.transaction().execute(async (within) => {
      const same = within.updateTable("uploads").where((where) => where.and({ id, unswept }));
      const holds = await within.selectFrom("uploadPacks").select("ownerId").where("uploadId", "=", id).execute();
      // It fell due between the two queries, and has its turn next time.
      if (holds.length > 0) return;
      if (keep.length > 0) await same.set({ unswept: 0 }).execute();
      else await within.deleteFrom("uploads").where("id", "=", id).execute();
    });
  }
}
