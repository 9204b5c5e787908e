// Asks the host what has happened inside a machine, and records it. No command waits for this.
import { TIERS } from "../../contract/tiers.ts";
import { within } from "../../lib/waiting.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { isHostAway } from "../hosts/away.ts";
import type { MachineRow } from "../machines/rows.ts";
import { fileEvents, programEvents } from "./inside.ts";
import { record } from "./record.ts";
import { chainOf } from "./scope.ts";

/** A survey reads every name on the disk, so a machine's next one waits this many times as long as it took. */
const REST = { factor: 20, minMs: 2000, maxMs: 300_000, afterFailureMs: 30_000 };
/** A stop waits this long for its last events, so that those of a small disk come before it. */
const LAST_LOOK_MS = 50;

async function recordPrograms(core: Core, machineId: string): Promise<void> {
  const report = await core.host.observer.takePrograms(machineId);
  if (!report) return;
  await core.db.transaction().execute(async (db) => {
    const chain = await chainOf(db, machineId);
    if (!chain) return;
    for (const event of await programEvents(db, machineId, report)) await record(db, system(chain.projectId), event);
  });
}

/** The machine, if that disk is still its own. */
const holderOf = (db: Database, { machineId, diskId }: Row<"surveys">): Promise<MachineRow | undefined> =>
  db.selectFrom("machines").selectAll().where("id", "=", machineId).where("diskId", "=", diskId).executeTakeFirst();

/** The events and the mark are committed together, so that after a crash each change is recorded once. */
async function recordFiles(core: Core, row: Row<"surveys">): Promise<number> {
  const { diskId, machineId, imageDigest, snapshotId, mark, generation } = row;
  const machine = await holderOf(core.db, row);
  const isStill = !machine || (machine.state !== "starting" && !(await core.host.machines.status(machineId)));
  const surveyedAt = Date.now();
  const survey = await core.host.observer.survey({ diskId, imageDigest, snapshotId, mark, since: row.surveyedAt });

  await core.db.transaction().execute(async (db) => {
    const own = db.updateTable("surveys").where("diskId", "=", diskId);
    const now = await own
      .set({ mark: survey?.mark ?? mark, surveyedAt })
      .returning("lastSnapshotId")
      .executeTakeFirst();
    // Its project was deleted meanwhile.
    if (!now) return;
    if (isStill || !survey) await own.set({ open: 0 }).where("generation", "=", generation).execute();
    // Read again: the survey may have seen changes that follow a snapshot taken since it was asked for.
    const holder = await holderOf(db, row);
    const place = { machineId, snapshotId: holder ? holder.snapshotId : (now.lastSnapshotId ?? snapshotId) };
    const events = await fileEvents(db, place, survey?.changes ?? []);
    const reason = survey ? survey.missed : "the disk was removed before its last changes were read";
    if (reason) events.push({ kind: "file.missed", machineId, data: { reason } });
    for (const event of events) await record(db, system(row.projectId), event);
  });
  return survey?.tookMs ?? 0;
}

const openSurveys = (core: Core, machineId: string): Promise<Row<"surveys">[]> =>
  core.db.selectFrom("surveys").selectAll().where("machineId", "=", machineId).where("open", "=", 1).execute();

/** It never rejects: what fails is tried again later, from the same mark. */
export function observe(core: Core, machineId: string): Promise<void> {
  const { due, restUntil } = core.timeline;
  return core.turns.take(`observe:${machineId}`, async () => {
    due.delete(machineId);
    let rest = REST.minMs;
    try {
      await recordPrograms(core, machineId);
      for (const row of await openSurveys(core, machineId))
        rest = Math.max(rest, REST.factor * (await recordFiles(core, row)));
    } catch (err) {
      if (!isHostAway(err)) core.log.warn({ err, machine: machineId }, "cannot record what happened inside a machine");
      due.set(machineId, "guest");
      rest = REST.afterFailureMs;
    }
    restUntil.set(machineId, performance.now() + Math.min(rest, REST.maxMs));
  });
}

/** Call it before a boot. Until a survey finds the disk still, changes to it are owed to the timeline. */
export async function observeBoot(core: Core, machine: MachineRow): Promise<void> {
  if (!TIERS[machine.isolation].changedFiles || !core.settings.timelineWatch.includes("files")) return;
  const { id: machineId, diskId, projectId, imageDigest, snapshotId, generation } = machine;
  await core.db
    .insertInto("surveys")
    .values({
      diskId,
      machineId,
      projectId,
      imageDigest,
      snapshotId,
      generation,
      open: 1,
      mark: 0,
      surveyedAt: Date.now(),
    })
    .onConflict((conflict) => conflict.column("diskId").doUpdateSet({ generation, open: 1 }))
    .execute();
}

/** Call it after a boot has ended. The disk may be removed as soon as this resolves. */
export async function observeStop(core: Core, machineId: string): Promise<void> {
  const { observer } = core.host;
  const machine = core.db.selectFrom("machines").where("id", "=", machineId);
  const noteSnapshot = core.db
    .updateTable("surveys")
    .set({ lastSnapshotId: machine.select("snapshotId") })
    .where("diskId", "=", machine.select("diskId"));
  const disks = (await openSurveys(core, machineId)).map(({ diskId }) => diskId);
  // A disk that cannot be held is reported as missed, which is no reason to fail a stop. Nor is a full database.
  await Promise.allSettled([noteSnapshot.execute(), ...disks.map((diskId) => observer.retain(diskId))]);
  const done = observe(core, machineId).then(() => Promise.allSettled(disks.map((diskId) => observer.release(diskId))));
  await within(done, LAST_LOOK_MS);
}
