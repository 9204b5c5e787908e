// What is to be backed up, uploaded or dropped is read from the rows each time, so no crash can lose an entry.
import { type SqlBool, sql } from "kysely";
import { hasCode } from "../../contract/errors.ts";
import { createTurns } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import { system } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { liveMachines, type MachineRow, operate } from "../machines/rows.ts";
import type { Every } from "../servers/schedule.ts";
import { backupsOf, removeOlderBackups, takeBackup } from "./backups.ts";
import { dropDisk, dropSnapshot } from "./drop.ts";
import { attempt, type Subject } from "./failures.ts";
import { HAS_LOCAL_DISK, isAtRest, isDropped, isUploaded, RESTING_MARK } from "./rows.ts";
import { sweepObjects } from "./sweep.ts";
import { uploadSnapshot } from "./upload.ts";

const SECOND = 1000;
const LOOK_AHEAD = 200;

/** A child that went first would send all that it shares with its parent a second time. */
const PARENT_IS_NEXT = sql<SqlBool>`exists (select 1 from snapshots parent
  where parent.id = snapshots."parentId" and parent."uploadId" is null and parent."uploadError" is null)`;
const BACKUP_IS_WAITING = sql<SqlBool>`exists (select 1 from snapshots
  where snapshots."machineId" = machines.id and snapshots."ofDisk" = ${RESTING_MARK})`;
/** Dropping it would free little, and the next diff would fetch it. */
const IS_UNDER_A_DISK = sql<SqlBool>`exists (select 1 from machines
  where (machines."snapshotId" = snapshots.id or machines."originId" = snapshots.id) and ${HAS_LOCAL_DISK})`;

async function backupIsDue(core: Core, row: MachineRow): Promise<boolean> {
  if (isAtRest(row)) return !isUploaded(row);
  const { backupEvery } = fromJson(row.settings);
  if (!backupEvery || isDropped(row) || (row.state !== "running" && row.state !== "asleep")) return false;
  const latest = await backupsOf(core.db, row.id).executeTakeFirst();
  // A newer one would replace it, so on a slow link none would ever arrive.
  if (latest && latest.ofDisk !== null && latest.uploadError === null) return false;
  return Date.now() - (latest?.createdAt ?? row.createdAt) >= backupEvery * SECOND;
}

async function takeDueBackups(core: Core): Promise<void> {
  const machines = liveMachines(core.db).where("uploadRetryAt", "<=", Date.now()).where(HAS_LOCAL_DISK);
  const archived = machines
    .where((where) => where.and({ state: "archived", desired: "archived", ephemeral: 0, stepKey: null }))
    .where(sql<SqlBool>`coalesce("uploadOf", '') <> ${RESTING_MARK} and not ${BACKUP_IS_WAITING}`)
    .limit(LOOK_AHEAD);
  const scheduled = machines
    .where("desired", "in", ["running", "asleep"])
    .where(sql<SqlBool>`settings not like '%"backupEvery":null%'`);
  for (const machine of [...(await archived.execute()), ...(await scheduled.execute())]) {
    if (core.operations.busy(machine.id) || !(await backupIsDue(core, machine))) continue;
    await attempt(core, { machine }, () =>
      operate(core, machine, async (row) => (await backupIsDue(core, row)) && takeBackup(core, row)),
    );
  }
}

interface Job {
  machineId: string;
  subject: Subject;
  work: () => Promise<unknown>;
}

async function dueUploads(core: Core): Promise<Job[]> {
  const rows = await core.db
    .selectFrom("snapshots")
    .selectAll()
    .where("uploadId", "is", null)
    .where("uploadRetryAt", "<=", Date.now())
    .where(sql<SqlBool>`not ${PARENT_IS_NEXT}`)
    .orderBy("uploadRetryAt")
    .orderBy("seq")
    .limit(LOOK_AHEAD)
    .execute();
  return rows.map((snapshot) => ({
    machineId: snapshot.machineId,
    subject: { snapshot },
    async work() {
      await uploadSnapshot(core, snapshot);
      if (snapshot.cause === "backup") await removeOlderBackups(core, snapshot);
    },
  }));
}

async function dueDrops(core: Core): Promise<Job[]> {
  const { dropAfter } = core.settings.objects;
  if (dropAfter === undefined) return [];
  const [now, before] = [Date.now(), Date.now() - dropAfter * SECOND];
  const machines = await liveMachines(core.db)
    .where((where) => where.and({ state: "archived", desired: "archived" }))
    .where("archivedAt", "<", before)
    .where("fetchedAt", "<", before)
    .where("uploadRetryAt", "<=", now)
    .where(sql<SqlBool>`"uploadOf" = ${RESTING_MARK} and ${HAS_LOCAL_DISK}`)
    .limit(LOOK_AHEAD)
    .execute();
  const snapshots = await core.db
    .selectFrom("snapshots")
    .selectAll()
    .where("uploadId", "is not", null)
    .where("dropped", "=", 0)
    .where("lastUsedAt", "<", before)
    .where("uploadRetryAt", "<=", now)
    .where(sql<SqlBool>`not ${IS_UNDER_A_DISK}`)
    .limit(LOOK_AHEAD)
    .execute();
  return [
    ...machines.map((machine) => ({
      machineId: machine.id,
      subject: { machine },
      work: () => dropDisk(core, system(machine.projectId), machine),
    })),
    ...snapshots.map((snapshot) => ({
      machineId: snapshot.machineId,
      subject: { snapshot },
      work: () => dropSnapshot(core, system(snapshot.projectId), snapshot),
    })),
  ];
}

export function tendObjects(core: Core, every: Every): void {
  const { url, keepRemoved, uploadsAtOnce } = core.settings.objects;
  if (!url) return;
  /** One job for a machine at a time, so that each upload can draw on the one before. */
  const busy = new Set<string>();
  const starting = createTurns();

  function startJobs(): Promise<void> {
    return starting.take("jobs", async () => {
      if (busy.size >= uploadsAtOnce || core.operations.closed.aborted) return;
      for (const { machineId, subject, work } of [...(await dueUploads(core)), ...(await dueDrops(core))]) {
        if (busy.size >= uploadsAtOnce || busy.has(machineId)) continue;
        busy.add(machineId);
        const done = attempt(core, subject, work).finally(() => busy.delete(machineId));
        inBackground(core, "use object storage", done.then(startJobs));
      }
    });
  }

  every(SECOND, "back machines up", takeDueBackups);
  every(SECOND, "upload to object storage", startJobs);
  every(Math.min(600, keepRemoved) * SECOND, "delete unneeded objects", () =>
    sweepObjects(core).catch((err: unknown) => {
      if (!hasCode(err, "unavailable", "permission_denied")) throw err;
      core.log.warn({ reason: err.message }, "cannot delete unneeded objects yet");
    }),
  );
}
