// Makes a database from a back-up true of the home that it was restored to, where nothing runs and time has passed.

import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import { doubtLedger } from "../effects/restore.ts";
import { disownUploads } from "../objects/restored.ts";
import { record } from "../timeline/record.ts";

/** Time for the operator to look around before any clock deletes a machine. */
const GRACE_MS = 24 * 3600 * 1000;

/** A deadline keeps the time that it had left when the back-up was taken. */
function resumeClock(deadline: number | null, times: { takenAt: number; now: number }): number | null {
  return deadline === null ? null : times.now + Math.max(GRACE_MS, deadline - times.takenAt);
}

/** Commands that were running are recorded as interrupted when the server starts and finds their boots gone. */
export async function settleRestoredHome(database: Database, takenAt: number): Promise<void> {
  const times = { takenAt, now: Date.now() };
  await database.transaction().execute(async (db) => {
    await db.updateTable("machines").set({ desired: "deleted" }).where("ephemeral", "=", 1).execute();
    for (const row of await db.selectFrom("machines").selectAll().where("desired", "!=", "deleted").execute()) {
      await db
        .updateTable("machines")
        .set({
          state: "archived",
          desired: "archived",
          reason: "it was restored from a back-up",
          archivedAt: times.now,
          expiresAt: resumeClock(row.expiresAt, times),
          // Nobody chose to archive a machine that was running, so no such clock starts for it.
          deleteAt: resumeClock(row.deleteAt, times),
        })
        .where("id", "=", row.id)
        .execute();
    }
    // Every file is new to this host, which is not a change to report.
    await db.deleteFrom("surveys").execute();
    await disownUploads(db);
    await doubtLedger(db, takenAt);
    await db.updateTable("sandboxes").set({ pausedAt: times.now }).execute();
    await db.updateTable("snapshots").set({ lastUsedAt: times.now }).execute();
    for (const { id } of await db.selectFrom("projects").select("id").execute()) {
      await record(db, system(id), { kind: "home.restored", data: { takenAt: new Date(takenAt).toISOString() } });
    }
  });
}
