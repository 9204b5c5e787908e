// A machine makes writes at will, so what the ledger keeps of them is bounded. What tells a repeat is kept longest.
import { sql } from "kysely";
import type { Core } from "../core.ts";

/** docs/effects.md states these. */
export const RETENTION = { bodyBytesPerTask: 256 * 1024 * 1024, effectsPerTask: 100_000, bodyDays: 30 };
const BATCH = 200;

async function eraseBodies(core: Core, ids: string[]): Promise<void> {
  await core.db.transaction().execute(async (db) => {
    await db.deleteFrom("effectParts").where("effectId", "in", ids).execute();
    await db.updateTable("effects").set({ storedBytes: 0 }).where("id", "in", ids).execute();
  });
  // The database answers without yielding.
  await new Promise(setImmediate);
}

export async function trimLedger(core: Core, limits = RETENTION): Promise<void> {
  const settled = core.db.selectFrom("effects").where("heldBytes", "is", null).where("inFlight", "=", 0);
  // A literal, so that the partial index applies.
  const withBodies = settled
    .select(["id", "storedBytes"])
    .where("storedBytes", ">", sql.lit(0))
    .orderBy("createdAt")
    .limit(BATCH);
  const old = await withBodies.where("createdAt", "<", Date.now() - limits.bodyDays * 86_400_000).execute();
  if (old.length > 0)
    await eraseBodies(
      core,
      old.map(({ id }) => id),
    );

  const active = core.db
    .selectFrom("effects")
    .select("taskId")
    .where("updatedAt", ">", Date.now() - 3_600_000);
  const tasks = await core.db
    .selectFrom("effects")
    .select(({ fn }) => ["taskId", fn.countAll<number>().as("count"), fn.sum<number>("storedBytes").as("bytes")])
    .where("taskId", "in", active)
    .groupBy("taskId")
    .execute();
  for (const { taskId, count, bytes } of tasks) {
    for (let excess = bytes - limits.bodyBytesPerTask; excess > 0; ) {
      const oldest = await withBodies.where("taskId", "=", taskId).execute();
      if (oldest.length === 0) break;
      const ids: string[] = [];
      for (const { id, storedBytes } of oldest) {
        if (excess > 0) ids.push(id);
        excess -= storedBytes;
      }
      await eraseBodies(core, ids);
    }
    if (count <= limits.effectsPerTask) continue;
    const oldest = settled.select("id").where("taskId", "=", taskId).orderBy("seq");
    await core.db
      .deleteFrom("effects")
      .where("id", "in", oldest.limit(count - limits.effectsPerTask))
      .execute();
  }
}
