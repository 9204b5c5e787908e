import type { Expression, SqlBool } from "kysely";
import { sql } from "kysely";
import { BerthError } from "../../contract/errors.ts";
import { type Caller, requireScope, system } from "../access/caller.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { record } from "../timeline/record.ts";
import { readMeterSoon } from "../usage/meter.ts";
import { findSnapshot, IN_USE, type SnapshotRow } from "./rows.ts";

const ALWAYS = sql<SqlBool>`true`;
const IN_BUILD_CACHE = sql<SqlBool>`(
  exists (select 1 from "cachedSteps" where "cachedSteps"."snapshotId" = snapshots.id)
  or exists (select 1 from environments where environments."snapshotId" = snapshots.id))`;
const UNWANTED = sql<SqlBool>`name is null and not ${IN_USE} and not ${IN_BUILD_CACHE}`;

export async function deleteSnapshot(core: Core, caller: Caller, reference: string): Promise<void> {
  requireScope(caller, "operate");
  const row = await findSnapshot(core, caller, reference, { ownOnly: true });
  if (row.cause === "build") {
    throw new BerthError("in_use", `snapshot ${row.id} is a step of a build`, {
      hint: "`berth env rm` and `berth prune` free those",
    });
  }
  await remove(core, caller, row, ALWAYS);
}

/** Descendants share its data and do not depend on it. In the lineage they move up to its parent. */
async function remove(core: Core, by: Caller, { id }: SnapshotRow, still: Expression<SqlBool>): Promise<void> {
  using _unrecorded = await holdUnrecorded(core, id);
  const removed = await core.db.transaction().execute(async (db) => {
    const row = await db.deleteFrom("snapshots").where("id", "=", id).where(still).returningAll().executeTakeFirst();
    if (!row) return false;
    await db.updateTable("snapshots").set({ parentId: row.parentId, bytes: null }).where("parentId", "=", id).execute();
    await db.updateTable("machines").set({ snapshotId: row.parentId }).where("snapshotId", "=", id).execute();
    await db.updateTable("machines").set({ originId: row.parentId }).where("originId", "=", id).execute();
    // A survey that is still running names a snapshot by going back from this one.
    const surveys = db.updateTable("surveys").where("open", "=", 1).where("lastSnapshotId", "=", id);
    await surveys.set({ lastSnapshotId: row.parentId }).execute();
    await db.deleteFrom("commandKeys").where("holderId", "=", id).execute();
    await readMeterSoon(db, row.machineId);
    await record(db, by, {
      kind: "snapshot.deleted",
      machineId: row.machineId,
      data: { snapshotId: id, name: row.name },
    });
    return true;
  });
  if (!removed) return;
  // Otherwise a power cut could bring back the row of a snapshot that is gone.
  await core.store.flush();
  await core.host.storage.removeSnapshot(id);
}

/** Removes each of these, unless a machine has come to use it meanwhile. */
export async function removeUnwanted(core: Core, rows: SnapshotRow[]): Promise<void> {
  for (const row of rows) await remove(core, system(row.projectId), row, UNWANTED);
}

function unwanted(core: Core) {
  return core.db.selectFrom("snapshots").selectAll().where(UNWANTED).orderBy("seq");
}

const MACHINE_IS_GONE = sql<SqlBool>`not exists (select 1 from machines where machines.id = snapshots."machineId")`;

/** Unnamed snapshots go with their machine, or with the last fork that was made from them. */
export async function removeAbandonedSnapshots(core: Core, projectId: string): Promise<void> {
  await removeUnwanted(core, await unwanted(core).where("projectId", "=", projectId).where(MACHINE_IS_GONE).execute());
}

export function expiredSnapshots(core: Core): Promise<SnapshotRow[]> {
  const oldest = Date.now() - core.settings.snapshotRetention * 1000;
  return unwanted(core)
    .where((where) => where.or([where("lastUsedAt", "<", oldest), MACHINE_IS_GONE]))
    .execute();
}
