import { sql } from "kysely";
import type { Snapshot } from "../../contract/api/snapshots.ts";
import { ID_PATTERN } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { unless } from "../../lib/system-errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { lookUpMachine, type MachineRow } from "../machines/rows.ts";
import { presentSnapshotUpload } from "../objects/rows.ts";
import { timeOf } from "../pages.ts";

export type SnapshotRow = Row<"snapshots">;

/** Whether a checkpoint keeps it, or a machine stands on the snapshot, was made from it, or has it as its back-up. */
export const IN_USE = sql<boolean>`(
  exists (select 1 from machines where machines."snapshotId" = snapshots.id)
  or exists (select 1 from checkpoints where checkpoints."snapshotId" = snapshots.id and "keepsSnapshot" = 1)
  or exists (select 1 from machines where machines."uploadId" = snapshots."uploadId")
  or exists (select 1 from machines where machines."originId" = snapshots.id))`;

export function noSuchSnapshot(reference: string): BerthError {
  return new BerthError("not_found", `there is no snapshot ${JSON.stringify(reference)}`, {
    hint: "`berth snapshots` lists them; name one by its id, or as MACHINE@NAME",
  });
}

export function snapshotsOf(db: Database, projectId: string) {
  return db.selectFrom("snapshots").selectAll().where("projectId", "=", projectId);
}

/** The nearest snapshot with this name or id in the history that a machine's disk has, or started with. */
async function inherited(db: Database, machine: MachineRow, wanted: string): Promise<SnapshotRow | undefined> {
  const all = snapshotsOf(db, machine.projectId);
  for (let id of [machine.snapshotId, machine.originId]) {
    while (id) {
      const row: SnapshotRow | undefined = await all.where("id", "=", id).executeTakeFirst();
      if (row?.name === wanted || row?.id === wanted) return row;
      id = row?.parentId ?? null;
    }
  }
  return undefined;
}

/**
 * By id, by MACHINE@NAME, or by its name alone among those of `machine`. A deleted machine's name still finds its
 * snapshots, until another machine takes it. With `ownOnly`, a name never means one that a machine inherited.
 */
export async function findSnapshot(
  core: Core,
  caller: Caller,
  reference: string,
  { machine, ownOnly }: { machine?: MachineRow | undefined; ownOnly?: boolean } = {},
): Promise<SnapshotRow> {
  const [owner, wanted = ""] = reference.includes("@") ? reference.split(/@(.*)/s) : [undefined, reference];
  const matching = snapshotsOf(core.db, caller.projectId).where(ID_PATTERN.test(wanted) ? "id" : "name", "=", wanted);
  const live = owner === undefined ? machine : await lookUpMachine(core.db, caller.projectId, owner);
  let row: SnapshotRow | undefined;
  if (owner === undefined && ID_PATTERN.test(wanted)) {
    row = await matching.executeTakeFirst();
  } else if (live) {
    row = await matching.where("machineId", "=", live.id).executeTakeFirst();
    if (!ownOnly) row ??= await inherited(core.db, live, wanted);
  } else if (owner !== undefined) {
    const column = ID_PATTERN.test(owner) ? "machineId" : "machineName";
    row = await matching.where(column, "=", owner).orderBy("seq", "desc").executeTakeFirst();
  }
  if (!row) throw noSuchSnapshot(reference);
  return row;
}

/** Starts its retention anew. It throws if the snapshot is gone, so a transaction can rely on it. */
export async function markUsed(db: Database, id: string): Promise<void> {
  const { numUpdatedRows } = await db
    .updateTable("snapshots")
    .set({ lastUsedAt: Date.now() })
    .where("id", "=", id)
    .executeTakeFirst();
  if (numUpdatedRows === 0n) throw noSuchSnapshot(id);
}

/** Measuring reads all that changed, so it is done when somebody looks and not when the snapshot is taken. */
export function measured(core: Core, rows: SnapshotRow[]): Promise<(SnapshotRow & { bytes: number })[]> {
  return mapLimited(rows, 4, async (row) => {
    if (row.bytes !== null) return { ...row, bytes: row.bytes };
    // It, or its parent, may be deleted at any moment.
    const bytes = await unless("ENOENT", core.host.storage.measureSnapshot(row.id, row.parentId));
    if (bytes === undefined) return { ...row, bytes: 0 };
    await core.db
      .updateTable("snapshots")
      .set({ bytes })
      .where((where) => where.and({ id: row.id, parentId: row.parentId }))
      .execute();
    return { ...row, bytes };
  });
}

export async function presentSnapshots(core: Core, rows: SnapshotRow[]): Promise<Snapshot[]> {
  const inUse = new Set<string>();
  for (let at = 0; at < rows.length; at += 1000) {
    const ids = rows.slice(at, at + 1000).map((row) => row.id);
    for (const { id } of await core.db
      .selectFrom("snapshots")
      .select("id")
      .where("id", "in", ids)
      .where(IN_USE)
      .execute())
      inUse.add(id);
  }
  return rows.map((row) => {
    const { id, name, machineId, machineName, parentId, cause, image, bytes } = row;
    const kept = name !== null || cause === "build" || inUse.has(id);
    return {
      id,
      name,
      machineId,
      machineName,
      parentId,
      cause,
      live: row.savedState !== null,
      labels: fromJson(row.labels),
      image,
      bytes,
      upload: presentSnapshotUpload(core, row),
      createdAt: timeOf(row.createdAt),
      lastUsedAt: timeOf(row.lastUsedAt),
      expiresAt: kept ? null : timeOf(row.lastUsedAt + core.settings.snapshotRetention * 1000),
    };
  });
}

export async function presentSnapshot(core: Core, row: SnapshotRow): Promise<Snapshot> {
  const [snapshot] = await presentSnapshots(core, [row]);
  if (!snapshot) throw noSuchSnapshot(row.id);
  return snapshot;
}
