import type { Effect, EffectQuery } from "../../contract/api/effects.ts";
import type { Page } from "../../contract/api/values.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { lookUpMachine, type MachineRow, noSuchMachine } from "../machines/rows.ts";
import { readPage, timeOf } from "../pages.ts";
import { openParts } from "./parts.ts";
import { type EffectRow, findEffect, targetOf } from "./rows.ts";

/** A rollback's answer lists the newest, and says how many there are. */
const MOST_AFTER_ROLLBACK = 100;

export async function presentEffects(core: Core, rows: EffectRow[]): Promise<Effect[]> {
  const previews = await openParts(core, rows, "preview");
  return rows.map((row, i) => {
    const { id, taskId, machineId, machineName, state, hold, method, status, reason } = row;
    const preview = previews[i];
    return {
      id,
      taskId,
      machineId,
      machineName,
      state,
      inFlight: row.inFlight === 1,
      pending: row.heldBytes !== null && !row.inFlight && hold !== "overwritten",
      hold,
      method,
      target: targetOf(row),
      status,
      reason,
      matchedBy: row.matchedBy,
      replays: row.replays,
      repeats: row.repeats,
      decidedBy: row.decidedBy,
      request: preview ? { ...preview, headers: preview.headers.map(([name, value]) => ({ name, value })) } : null,
      createdAt: timeOf(row.createdAt),
      sentAt: timeOf(row.sentAt),
    };
  });
}

export async function getEffect(core: Core, caller: Caller, id: string): Promise<Effect> {
  return (await presentEffects(core, [await findEffect(core.db, caller, id, "read")]))[0] as Effect;
}

export async function listEffects(core: Core, caller: Caller, query: EffectQuery): Promise<Page<Effect>> {
  let rows = core.db.selectFrom("effects").selectAll().where("projectId", "=", caller.projectId);
  if (query.machine !== undefined) {
    const machine = await lookUpMachine(core.db, caller.projectId, query.machine);
    rows =
      machine && !query.own
        ? rows.where("taskId", "=", machine.taskId)
        : rows.where("machineId", "=", machine?.id ?? query.machine);
    if (!machine && !(await rows.limit(1).executeTakeFirst())) throw noSuchMachine(query.machine);
  }
  if (query.task !== undefined) rows = rows.where("taskId", "=", query.task);
  if (query.state) rows = rows.where("state", "=", query.state);
  if (query.pending) {
    rows = rows.where("heldBytes", "is not", null).where("inFlight", "=", 0).where("hold", "!=", "overwritten");
  }
  const { items, nextCursor } = await readPage(rows, query, { newestFirst: query.order === "newest" });
  return { items: await presentEffects(core, items), nextCursor };
}

/** What a rollback to `time` cannot undo: what the machine or its task sent since, or may have, and what it still holds. */
export async function effectsSince(
  core: Core,
  machine: MachineRow,
  time: number,
): Promise<{ effects: Effect[]; effectCount: number }> {
  const since = core.db
    .selectFrom("effects")
    .where((where) => where.or([where("taskId", "=", machine.taskId), where("machineId", "=", machine.id)]))
    .where("updatedAt", ">=", time)
    .where((where) =>
      where.or([where("state", "in", ["sent", "unknown"]), where.and({ state: "held", machineId: machine.id })]),
    );
  const newest = await since.selectAll().orderBy("seq", "desc").limit(MOST_AFTER_ROLLBACK).execute();
  const { count } = await since.select(({ fn }) => fn.countAll<number>().as("count")).executeTakeFirstOrThrow();
  return { effects: await presentEffects(core, newest.toReversed()), effectCount: count };
}
