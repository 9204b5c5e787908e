import type { ClaimOnce, FinishOnce, OnceRun, SettleOnce } from "../../contract/api/tasks.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import { earlierTryActed, noteActed } from "../access/earlier-try.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { mapPage, readPage } from "../pages.ts";
import { insertRun, lookUpRun, type OnceRow, presentRun, runsOf, standingOf, usedForOtherWork } from "./once-rows.ts";
import { redacted } from "./redact.ts";
import { authorOf, findTask, recordInTask, shortPage } from "./rows.ts";

async function findRun(db: Database, taskId: string, key: string): Promise<OnceRow> {
  const run = await lookUpRun(db, taskId, key);
  if (run) return run;
  throw new BerthError("not_found", `nothing was run under ${JSON.stringify(key)} in task ${taskId}`, {
    hint: `\`berth task keys ${taskId}\` lists its keys`,
    field: "key",
  });
}

async function conclude(db: Database, run: OnceRow, value: unknown, reason: string | null): Promise<void> {
  const result = reason === null ? toJson<unknown>(value ?? null) : null;
  const bytes = Buffer.byteLength(result ?? reason ?? "");
  const state = reason === null ? "done" : "failed";
  await db.updateTable("onceRuns").set({ state, result, reason, bytes }).where("id", "=", run.id).execute();
}

export async function claimOnce(
  core: Core,
  caller: Caller,
  reference: string,
  { key, holder, lease }: ClaimOnce,
): Promise<OnceRun & { claimed: boolean }> {
  const view = await findTask(core, caller, reference, "operate");
  const taskId = view.task.id;
  const leaseMs = Math.round(lease * 1000);
  const run = await core.db.transaction().execute(async (db) => {
    const earlier = await lookUpRun(db, taskId, key);
    if (earlier?.commandId) throw usedForOtherWork(earlier, "key");
    if (!earlier) {
      await insertRun(db, caller.projectId, { ...authorOf(caller, taskId, view.machine), key, holder, leaseMs });
      await recordInTask(core, db, caller, view, { kind: "once.claimed", data: { key } });
    } else if (earlier.holder === holder) {
      await db.updateTable("onceRuns").set({ leaseMs, renewedAt: Date.now() }).where("id", "=", earlier.id).execute();
    } else if (standingOf(earlier).state === "unknown") {
      // Once said, it stays said: no restart of the server gives that asker a new lease.
      await db.updateTable("onceRuns").set({ leaseMs: 0 }).where("id", "=", earlier.id).execute();
    }
    return findRun(db, taskId, key);
  });
  const claimed = run.holder === holder && run.state === "running";
  // The work begins on this answer, so the claim must outlast a power cut.
  if (claimed) await core.store.flush();
  return { ...presentRun(run), claimed };
}

/** An asker that fell silent may still report, until somebody settles its key. */
export async function finishOnce(core: Core, caller: Caller, reference: string, input: FinishOnce): Promise<OnceRun> {
  const view = await findTask(core, caller, reference, "operate");
  const { key } = input;
  const [result, reason] = await redacted(core, caller.projectId, [input.result, input.error ?? null] as const);
  const finished = await core.db.transaction().execute(async (db) => {
    const run = await findRun(db, view.task.id, key);
    if (run.holder !== input.holder) {
      throw new BerthError("conflict", `the claim on ${JSON.stringify(key)} is not this holder's, or no longer`, {
        hint: `\`berth task keys ${view.task.id}\` shows what became of it`,
        field: "holder",
      });
    }
    if (run.state !== "running") return run;
    await conclude(db, run, result, reason);
    await recordInTask(core, db, caller, view, { kind: "once.finished", data: { key, reason } });
    return findRun(db, view.task.id, key);
  });
  await core.store.flush();
  return presentRun(finished);
}

/** A repeat needs a command to return, and the record of the real one must stay true. So another stands in for it. */
async function standInForCommand(db: Database, by: Caller, run: OnceRow): Promise<void> {
  const first = await db.selectFrom("commands").selectAll().where("id", "=", run.commandId).executeTakeFirstOrThrow();
  const { seq, ...fields } = first;
  const [id, now] = [newId("command"), Date.now()];
  const reason = `it was not run again: ${by.actor} settled command ${first.id} as done`;
  const ending = { state: "exited", exitCode: 0, signal: null, timedOut: 0, failedBefore: null, reason } as const;
  await db
    .insertInto("commands")
    .values({ ...fields, ...ending, id, outputBytes: 0, createdAt: now, endedAt: now })
    .execute();
  await db.updateTable("onceRuns").set({ commandId: id }).where("id", "=", run.id).execute();
}

export async function settleOnce(core: Core, caller: Caller, reference: string, input: SettleOnce): Promise<void> {
  const view = await findTask(core, caller, reference, "operate");
  const result = await redacted(core, caller.projectId, input.result);
  const name = JSON.stringify(input.key);
  await core.db.transaction().execute(async (db) => {
    // By now the key may be another run's.
    if (await earlierTryActed(db, caller)) return;
    await noteActed(db, caller);
    const run = await findRun(db, view.task.id, input.key);
    const { state } = standingOf(run);
    if (state === "running") {
      throw new BerthError("conflict", `the work under ${name} is still running`, {
        hint: run.commandId ? `wait for it, or end it: berth kill ${run.commandId}` : "wait for it, or stop its asker",
      });
    }
    // Or a guest could have a program outside, with more rights than it has, do its work again.
    if (caller.machineId && !run.actor.startsWith("machine:")) {
      throw new BerthError("forbidden", `${name} was asked for from outside, so a machine cannot settle it`, {
        hint: "settle it from outside, with a key",
      });
    }
    if (input.as === "retry") await db.deleteFrom("onceRuns").where("id", "=", run.id).execute();
    else if (state === "done") return;
    else if (run.commandId) await standInForCommand(db, caller, run);
    else await conclude(db, run, result, null);
    await recordInTask(core, db, caller, view, {
      kind: "once.settled",
      data: { key: input.key, was: state, as: input.as },
    });
  });
  await core.store.flush();
}

export async function listOnceRuns(
  core: Core,
  caller: Caller,
  reference: string,
  query: PageQuery,
): Promise<Page<OnceRun>> {
  const { task } = await findTask(core, caller, reference, "read");
  const page = shortPage(query);
  const rows = runsOf(core.db, task.id);
  return mapPage(await readPage(rows, page, { by: "onceRuns.seq" }), presentRun);
}
