import type { ObjectReport } from "../../contract/api/objects.ts";
import type { Database } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { timeOf } from "../pages.ts";

/** Disks and snapshots that only object storage has. A back-up does not count: its machine has a disk, or is counted. */
export async function countDropped(db: Database): Promise<number> {
  const snapshots = await db
    .selectFrom("snapshots")
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .where("dropped", "=", 1)
    .where("cause", "!=", "backup")
    .executeTakeFirstOrThrow();
  const disks = await db
    .selectFrom("machines")
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .whereRef("droppedDiskId", "=", "diskId")
    .executeTakeFirstOrThrow();
  return snapshots.count + disks.count;
}

export async function reportObjects(core: Core): Promise<ObjectReport | null> {
  const { db } = core;
  const { url = null } = core.settings.objects;
  const stored = await db
    .selectFrom("uploads")
    .select(({ fn }) => fn.sum<number | null>("sent").as("bytes"))
    .executeTakeFirstOrThrow();
  if (url === null && stored.bytes === null) return null;
  const snapshots = await db
    .selectFrom("snapshots")
    .select(({ fn }) => [fn.countAll<number>().as("all"), fn.count<number>("uploadId").as("uploaded")])
    .executeTakeFirstOrThrow();
  const waiting = db.selectFrom("snapshots").where("uploadId", "is", null);
  const queue = await waiting
    .select(({ fn }) => [fn.count<number>("uploadError").as("failing"), fn.min<number | null>("createdAt").as("since")])
    .executeTakeFirstOrThrow();
  const failures = (table: "snapshots" | "machines") =>
    db.selectFrom(table).select("uploadError").where("uploadError", "is not", null).orderBy("seq").executeTakeFirst();
  return {
    url,
    uploaded: snapshots.uploaded,
    waiting: snapshots.all - snapshots.uploaded,
    failing: queue.failing,
    dropped: await countDropped(db),
    bytes: stored.bytes ?? 0,
    waitingSince: timeOf(queue.since),
    error: ((await failures("snapshots")) ?? (await failures("machines")))?.uploadError ?? null,
  };
}
