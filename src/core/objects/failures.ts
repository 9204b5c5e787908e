// What a job in the background leaves when it fails: the reason, and when to try again.
import { BerthError, hasCode } from "../../contract/errors.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import type { SnapshotRow } from "../snapshots/rows.ts";
import { record } from "../timeline/record.ts";

const RETRY_MS = { least: 1000, most: 300_000, unsendable: 3_600_000 };

export type Subject = { snapshot: SnapshotRow } | { machine: MachineRow };

/** The wait grows with the age of what is waiting. The timeline gets a failure once, however often it is met. */
async function noteFailure(core: Core, subject: Subject, error: unknown): Promise<void> {
  const row = "snapshot" in subject ? subject.snapshot : subject.machine;
  const machineId = "snapshot" in subject ? subject.snapshot.machineId : row.id;
  if (!(error instanceof BerthError)) core.log.error({ err: error, id: row.id }, "cannot use object storage");
  const reason = error instanceof BerthError ? error.message : "Berth failed; the server's log says why";
  const backOff = Math.min(Math.max((Date.now() - row.createdAt) / 10, RETRY_MS.least), RETRY_MS.most);
  const uploadRetryAt = Date.now() + Math.round(hasCode(error, "unsupported") ? RETRY_MS.unsendable : backOff);
  await core.db.transaction().execute(async (db) => {
    const failure = { uploadError: reason, uploadRetryAt };
    const table = "snapshot" in subject ? "snapshots" : "machines";
    await db.updateTable(table).set(failure).where("id", "=", row.id).execute();
    if ("snapshot" in subject && subject.snapshot.ofDisk !== null)
      await db.updateTable("machines").set({ uploadError: reason }).where("id", "=", machineId).execute();
    if (row.uploadError !== null) return;
    const data = { reason, ...("snapshot" in subject && { snapshotId: row.id }) };
    await record(db, system(row.projectId), { kind: "upload.failed", machineId, data });
  });
}

export async function attempt(core: Core, subject: Subject, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (core.operations.closed.aborted) return;
    // If it was deleted, there is nothing to note.
    const { id } = "snapshot" in subject ? subject.snapshot : subject.machine;
    const table = core.db.selectFrom("snapshot" in subject ? "snapshots" : "machines").select("id");
    if (await table.where("id", "=", id).executeTakeFirst()) await noteFailure(core, subject, error);
  }
}
