import { type SelectQueryBuilder, sql } from "kysely";
import type { Scope } from "../../contract/api/access.ts";
import type { PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Author } from "../../store/tables/tasks.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { lookUpMachine, type MachineRow } from "../machines/rows.ts";
import { timeOf } from "../pages.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { record } from "../timeline/record.ts";

export type TaskRow = Row<"tasks">;

/** A task, and the machine that it was named by, if it was. */
export interface TaskView {
  task: TaskRow;
  machine?: MachineRow | undefined;
}

/** Begins a task, and returns its id. */
export async function insertTask(db: Database, projectId: string, id = newId("task")): Promise<string> {
  await db.insertInto("tasks").values({ id, projectId, createdAt: Date.now() }).execute();
  return id;
}

export function tasksOf(db: Database, projectId: string) {
  return db.selectFrom("tasks").selectAll().where("projectId", "=", projectId);
}

/** Checks the caller's scope, and finds a task of its project by id, or by a machine that has it now. */
export async function findTask(core: Core, caller: Caller, reference: string, scope: Scope): Promise<TaskView> {
  requireScope(caller, scope);
  const machine = await lookUpMachine(core.db, caller.projectId, reference);
  const task = await tasksOf(core.db, caller.projectId)
    .where("id", "=", machine?.taskId ?? reference)
    .executeTakeFirst();
  if (task) return { task, machine };
  throw new BerthError("not_found", `there is no task or machine ${JSON.stringify(reference.slice(0, 200))}`, {
    hint: "`berth task ls` lists the tasks of this project; one whose machine is gone goes by its id",
  });
}

export function authorOf(caller: Caller, taskId: string, machine: MachineRow | undefined): Author {
  return { taskId, actor: caller.actor, machineId: machine?.id ?? null, machineName: machine?.name ?? null };
}

export function presentAuthor({ actor, machineId, machineName, createdAt }: Author & { createdAt: number }) {
  return { actor, machineId, machineName, createdAt: timeOf(createdAt) };
}

/** What a machine does from inside, it can do at will, so those events are rationed. */
export function recordInTask(
  core: Core,
  db: Database,
  by: Caller,
  view: TaskView,
  event: { kind: string; data?: object },
): Promise<void> {
  const placed = { ...event, taskId: view.task.id, machineId: view.machine?.id };
  return by.machineId
    ? recordRationed(core, db, by, { ...placed, machineId: placed.machineId ?? by.machineId })
    : record(db, by, placed);
}

/** For a list whose items can be large, so that no one page holds the server up. */
export function shortPage(query: PageQuery): PageQuery {
  return { ...query, limit: Math.min(query.limit, 100) };
}

export function taskIsFull(what: string): BerthError {
  return new BerthError("conflict", `this task already has ${what}, which is the most that one can hold`, {
    hint: "go on in a new one: berth task start MACHINE --prompt TEXT",
  });
}

export async function countOf<DB, Table extends keyof DB>(
  query: SelectQueryBuilder<DB, Table, unknown>,
): Promise<number> {
  const counted = query.clearSelect().select(sql<number>`count(*)`.as("count"));
  return Number(((await counted.executeTakeFirst()) as { count: number }).count);
}
