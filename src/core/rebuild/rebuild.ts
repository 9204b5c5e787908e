// Moves a machine to another image. All the work is done on a new disk, which one transaction then makes the machine's.

import type { Rebuild, RebuildReport, RebuildResult } from "../../contract/api/rebuild.ts";
import { BerthError, unlessGone } from "../../contract/errors.ts";
import type { HostImage } from "../../host/interface/host.ts";
import { CommitInDoubt } from "../../store/in-doubt.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { capturePresent } from "../diff/present.ts";
import { holdImage } from "../exports/images.ts";
import { newId } from "../ids.ts";
import { converge } from "../machines/converge.ts";
import { diskFullAdvice } from "../machines/disk-full.ts";
import { halt } from "../machines/halt.ts";
import { change, findMachine, type MachineRow, operate, presentMachine, reload } from "../machines/rows.ts";
import { deleteSnapshot } from "../snapshots/delete.ts";
import { markUsed } from "../snapshots/rows.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { observeBoot } from "../timeline/observe.ts";
import { record } from "../timeline/record.ts";
import { readMeter } from "../usage/meter.ts";
import { keysToForget, makeNewDisk, type Plan } from "./new-disk.ts";
import { startOnNewDisk } from "./trial.ts";

const lastRebuild = (core: Core, machineId: string) =>
  core.db.selectFrom("rebuilds").selectAll().where("machineId", "=", machineId).executeTakeFirst();

async function findTarget(core: Core, machine: MachineRow, wanted = machine.image): Promise<HostImage> {
  const image = await core.host.images.find(wanted);
  if (image) return image;
  throw new BerthError("not_found", `there is no image ${JSON.stringify(wanted)}`, {
    hint: "name one that `berth image ls` lists, with --image",
    field: "image",
  });
}

async function commit(core: Core, caller: Caller, row: MachineRow, plan: Plan, report: RebuildReport): Promise<void> {
  const { from, to, undo, leftBehindCount } = report;
  // Before the transaction, so that a disk that does not start never becomes the machine's.
  const disk = { diskId: plan.diskId, imageDigest: to.digest };
  const starts = row.desired !== "archived";
  if (starts) await startOnNewDisk(core, row, disk, plan.signal);
  const stored = { requestId: caller.requestId ?? null, report: toJson(report) };
  await core.db.transaction().execute(async (db) => {
    // It throws if the way back was deleted meanwhile.
    if (undo) await markUsed(db, undo);
    await change(db, row, {
      ...disk,
      ...(starts && { state: "starting" }),
      image: to.name,
      reason: null,
      savedState: null,
    });
    const keys = db.deleteFrom("commandKeys").where("holderId", "=", row.id);
    await (plan.input.keepKeys.length > 0 ? keys.where("key", "not in", plan.input.keepKeys) : keys).execute();
    await db
      .insertInto("rebuilds")
      .values({ machineId: row.id, ...stored })
      .onConflict((conflict) => conflict.column("machineId").doUpdateSet(stored))
      .execute();
    await record(db, caller, {
      kind: "machine.rebuilt",
      machineId: row.id,
      data: { from, to, snapshotId: undo, leftBehindCount },
      summary: `rebuilt on ${to.name}; paths left behind: ${leftBehindCount}`,
    });
  });
}

async function explain(core: Core, machine: MachineRow, error: unknown): Promise<unknown> {
  if (!(error instanceof BerthError) || error.code === "unavailable") return error;
  const hint = error.code === "disk_full" ? await diskFullAdvice(core, machine) : error.hint;
  const message = `machine "${machine.name}" was not rebuilt, and is as it was: ${error.message}`;
  return new BerthError(error.code, message, { hint, field: error.field, cause: error });
}

/** The caller holds the machine's turn, and converges it afterwards. */
async function replaceDisk(core: Core, caller: Caller, before: MachineRow, plan: Plan): Promise<RebuildReport> {
  using _incoming = await holdUnrecorded(core, plan.diskId);
  using _outgoing = await holdUnrecorded(core, before.diskId);
  let row = before;
  let undo: string | undefined;
  let report: RebuildReport;
  try {
    // `stopping` tells a server that starts meanwhile to end whatever runs, and to boot the disk that the row names.
    if (row.desired !== "archived")
      row = await change(core.db, row, { state: "stopping", desired: "running", reason: "it is being rebuilt" });
    await halt(core, row.id, { manner: "clean", reason: "the machine was rebuilt", signal: plan.signal });
    // After the stop, so that it holds the very last write. One from a try that crashed is stale, as the machine ran on.
    undo = (await takeSnapshot(core, { ...caller, requestId: undefined }, row, { cause: "rebuild" })).id;
    // `berth down` cannot wait for an install, which may take an hour.
    const signal = AbortSignal.any([plan.signal, core.operations.closed]);
    report = await makeNewDisk(core, caller, row, undo, { ...plan, signal });
    await commit(core, caller, row, plan, report);
  } catch (error) {
    if (error instanceof CommitInDoubt && (await reload(core.db, row)).diskId === plan.diskId) throw error;
    const boot = await core.host.machines.status(row.id);
    if (boot && boot.generation > before.generation)
      await halt(core, row.id, { manner: "discard", reason: "the rebuild was given up" });
    await core.host.storage.removeDisk(plan.diskId);
    if (undo) await unlessGone(deleteSnapshot(core, caller, undo));
    await change(core.db, row, { reason: before.state === "archived" ? before.reason : null });
    const reason = error instanceof BerthError ? error.message : "Berth failed";
    await record(core.db, caller, { kind: "machine.rebuildFailed", machineId: row.id, data: { reason } });
    throw await explain(core, row, error);
  }
  core.commands.nudge(row.id);
  core.activity.touch(row.id);
  if (row.desired !== "archived") await observeBoot(core, await reload(core.db, row));
  await core.store.flush();
  await core.host.storage.removeDisk(before.diskId);
  return report;
}

async function rehearse(core: Core, caller: Caller, machine: MachineRow, plan: Plan): Promise<RebuildResult> {
  await using now = await capturePresent(core, machine);
  using _scratch = await holdUnrecorded(core, plan.diskId);
  try {
    return {
      ...(await makeNewDisk(core, caller, now.machine, now.snapshotId, plan)),
      machine: presentMachine(now.machine),
    };
  } finally {
    await core.host.storage.removeDisk(plan.diskId);
  }
}

/** If the caller goes away, the rebuild carries on. `gone` ends only a dry run. */
export async function rebuildMachine(
  core: Core,
  caller: Caller,
  reference: string,
  input: Rebuild,
  gone: AbortSignal,
): Promise<RebuildResult> {
  const machine = await findMachine(core, caller, reference, "operate");
  const earlier = await lastRebuild(core, machine.id);
  if (earlier && earlier.requestId === caller.requestId)
    return { ...fromJson(earlier.report), machine: presentMachine(await operate(core, machine, async (row) => row)) };

  const image = await findTarget(core, machine, input.image);
  await using _image = await holdImage(core, image.digest);
  // Never the same for two tries: the walker of a server that was killed may still be at work on the first.
  const plan = { input, image, diskId: newId("disk") };
  await keysToForget(core, machine, input.keepKeys);
  if (input.dryRun) return await rehearse(core, caller, machine, { ...plan, signal: gone });
  if (input.keep.length > 0) {
    // A mistyped path should not cost the machine a restart.
    await using now = await capturePresent(core, machine);
    await core.host.rebuild.findKept({ imageDigest: now.machine.imageDigest, snapshotId: now.snapshotId }, input.keep);
  }

  return await operate(core, machine, async (before, signal) => {
    if (before.savedState) {
      // It is of processes of the old image, and the snapshot could not bring it back.
      throw new BerthError(
        "conflict",
        `machine "${before.name}" is archived with its memory, which a rebuild would lose`,
        {
          hint: `berth resume ${before.name}, and rebuild it when its processes may end`,
        },
      );
    }
    // An archived machine stays so. Any other comes back running, on one disk or the other.
    async function finish(): Promise<MachineRow> {
      await readMeter(core, before.id);
      return converge(core, await reload(core.db, before), { by: caller, signal });
    }
    const report = await replaceDisk(core, caller, before, { ...plan, signal }).catch(async (error: unknown) => {
      // At `berth down`, it is the next server that boots the old disk.
      if (!core.operations.closed.aborted) await finish();
      throw error;
    });
    return { ...report, machine: presentMachine(await finish()) };
  });
}

export async function getLastRebuild(core: Core, caller: Caller, reference: string): Promise<RebuildReport> {
  const machine = await findMachine(core, caller, reference, "read");
  const row = await lastRebuild(core, machine.id);
  if (row) return fromJson(row.report);
  throw new BerthError("not_found", `machine "${machine.name}" has not been rebuilt`, {
    hint: `\`berth rebuild ${machine.name} --dry-run\` shows what a rebuild would do`,
  });
}
