import type { Updateable } from "kysely";
import type { Scope } from "../../contract/api/access.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Row, Tables } from "../../store/tables.ts";
import { type Caller, requireScope, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { record } from "../timeline/record.ts";

export type EffectRow = Row<"effects">;

export const targetOf = ({ origin, path }: Pick<EffectRow, "origin" | "path">): string => origin + path;

export function lookUpEffect(db: Database, id: string): Promise<EffectRow | undefined> {
  return db.selectFrom("effects").selectAll().where("id", "=", id).executeTakeFirst();
}

export async function findEffect(db: Database, caller: Caller, id: string, scope: Scope): Promise<EffectRow> {
  requireScope(caller, scope);
  const row = await lookUpEffect(db, id);
  if (row?.projectId === caller.projectId) return row;
  throw new BerthError("not_found", `there is no effect ${JSON.stringify(id.slice(0, 100))}`, {
    hint: "`berth effects` lists them",
  });
}

/** A machine's effects whose requests are stored, oldest first. */
export function pendingOf(db: Database, machineId: string) {
  return db
    .selectFrom("effects")
    .selectAll()
    .where("machineId", "=", machineId)
    .where("heldBytes", "is not", null)
    .orderBy("seq");
}

/** With `heldBytes: null`, the request is erased: nothing can send it after that. */
export async function changeEffect(
  db: Database,
  id: string,
  changes: Updateable<Tables["effects"]>,
): Promise<EffectRow> {
  if (changes.heldBytes === null)
    await db.deleteFrom("effectParts").where("effectId", "=", id).where("part", "=", "request").execute();
  return db
    .updateTable("effects")
    .set({ updatedAt: Date.now(), ...changes })
    .where("id", "=", id)
    .returningAll()
    .executeTakeFirstOrThrow();
}

/** Whoever decides on a task's writes goes first through this, so that two servers do not both find a write new. */
export async function lockTask(db: Database, taskId: string): Promise<void> {
  await db.updateTable("tasks").set({ id: taskId }).where("id", "=", taskId).execute();
}

export function eventOf(effect: EffectRow, verb: string = effect.state) {
  const { id: effectId, machineId, taskId, method, status, reason } = effect;
  const target = `${method} ${targetOf(effect)}`;
  const summary = `effect ${verb}: ${target}${(reason ?? status) ? ` (${reason ?? status})` : ""}, ${effectId}`;
  const data = { effectId, target, status, reason };
  return { kind: `effect.${verb}`, machineId, taskId, data, summary, about: `${verb} at ${effect.origin}` };
}

/** For what a machine can cause at will. The ledger has every write, and the timeline is spared a flood of them. */
export function recordEffect(core: Core, db: Database, effect: EffectRow, verb?: string): Promise<void> {
  return recordRationed(core, db, system(effect.projectId), eventOf(effect, verb));
}

/** Sees that these are never sent (again). One that may have arrived stays `unknown`, and one in flight is left alone. */
export async function withdraw(db: Database, by: Caller, effects: EffectRow[], reason: string): Promise<void> {
  for (const { id, state, inFlight } of effects) {
    if (inFlight) continue;
    const changes = { heldBytes: null, dueAt: null, decidedBy: by.actor };
    const row = await changeEffect(db, id, state === "held" ? { ...changes, state: "rejected", reason } : changes);
    await record(db, by, eventOf(row, state === "held" ? "rejected" : "withdrawn"));
  }
}
