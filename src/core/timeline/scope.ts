// Whose timeline a request is about.
import type { TimelineScope } from "../../contract/api/timeline.ts";
import { ID_PATTERN } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { View } from "../../contract/timeline/chain.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { lookUpMachine } from "../machines/rows.ts";

export interface Scope {
  view: View;
  /** Of the machine, the task or the project. */
  id: string;
  projectId: string;
}

export function eventsIn(db: Database, { view, id }: Scope) {
  return db.selectFrom("events").where(`${view}Id`, "=", id);
}

export function chainOf(db: Database, id: string) {
  return db.selectFrom("chains").selectAll().where("id", "=", id).executeTakeFirst();
}

/** A name means the machine that has it now, or else the last that had it. */
async function machineIdOf(db: Database, projectId: string, reference: string): Promise<string> {
  const found =
    (await lookUpMachine(db, projectId, reference)) ??
    (await db
      .selectFrom("chains")
      .select("id")
      .where("projectId", "=", projectId)
      .where(ID_PATTERN.test(reference) && reference.startsWith("m-") ? "id" : "name", "=", reference)
      .orderBy("createdAt", "desc")
      .limit(1)
      .executeTakeFirst());
  if (found) return found.id;
  throw new BerthError("not_found", `there is no machine ${JSON.stringify(reference)}, nor a timeline of one`, {
    hint: "`berth ls` lists the machines, and `berth timeline --kind machine.deleted` those that are gone",
    field: "machine",
  });
}

async function taskIdOf(db: Database, projectId: string, id: string): Promise<string> {
  const task = db.selectFrom("tasks").select("id").where("projectId", "=", projectId).where("id", "=", id);
  if (await task.executeTakeFirst()) return id;
  if (id.startsWith("t-") && (await chainOf(db, id))?.projectId === projectId) return id;
  throw new BerthError("not_found", `there is no task ${JSON.stringify(id)}`, {
    hint: "`berth inspect MACHINE` shows the id of a machine's task",
    field: "task",
  });
}

export async function findScope({ db }: Core, caller: Caller, { machine, task }: TimelineScope): Promise<Scope> {
  requireScope(caller, "read");
  const { projectId } = caller;
  if (machine !== undefined && task !== undefined) {
    throw new BerthError("invalid_argument", "machine and task cannot both be given", {
      hint: "a task's timeline holds the events of all its machines",
      field: "task",
    });
  }
  if (machine !== undefined) return { view: "machine", id: await machineIdOf(db, projectId, machine), projectId };
  if (task !== undefined) return { view: "task", id: await taskIdOf(db, projectId, task), projectId };
  return { view: "project", id: projectId, projectId };
}
