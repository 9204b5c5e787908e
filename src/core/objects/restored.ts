import type { Database } from "../../store/store.ts";
import { HAS_LOCAL_DISK } from "./rows.ts";

/**
 * The home that a back-up was taken of may be running still, and deletes objects as it sees fit. So a restored one uploads
 * all that it has afresh, under a new id. It goes on reading the old objects only for what had been dropped.
 */
export async function disownUploads(db: Database): Promise<void> {
  await db.deleteFrom("objectStores").execute();
  const forgotten = { uploadId: null, uploadError: null, uploadRetryAt: 0 };
  await db.updateTable("snapshots").set(forgotten).where("dropped", "=", 0).execute();
  await db
    .updateTable("machines")
    .set({ ...forgotten, uploadOf: null, uploadAsOf: null })
    .where(HAS_LOCAL_DISK)
    .execute();
}
