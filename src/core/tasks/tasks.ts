import type { Task, TaskQuery } from "../../contract/api/tasks.ts";
import type { Page } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, idFor } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { change, findMachine, liveMachines, operate } from "../machines/rows.ts";
import { readPage, timeOf } from "../pages.ts";
import { readMeter } from "../usage/meter.ts";
import { redacted } from "./redact.ts";
import { findTask, insertTask, recordInTask, type TaskRow, type TaskView, tasksOf } from "./rows.ts";

const LISTED_PROMPT = 1000;

async function present(db: Database, row: Omit<TaskRow, "seq" | "projectId" | "mainBranchId">): Promise<Task> {
  const { id, prompt, outcome, endedAt } = row;
  const machines = await liveMachines(db)
    .clearSelect()
    .select(["id", "name"])
    .where("taskId", "=", id)
    .orderBy("seq")
    .execute();
  const state = endedAt === null ? "open" : "ended";
  return { id, prompt, state, outcome, machines, createdAt: timeOf(row.createdAt), endedAt: timeOf(endedAt) };
}

async function amend(
  core: Core,
  caller: Caller,
  view: TaskView,
  kind: string,
  changes: Partial<Pick<TaskRow, "prompt" | "outcome" | "endedAt">>,
): Promise<Task> {
  const { endedAt, ...said } = changes;
  await core.db.transaction().execute(async (db) => {
    await db.updateTable("tasks").set(changes).where("id", "=", view.task.id).execute();
    await recordInTask(core, db, caller, view, { kind, data: said });
  });
  await core.store.flush();
  return present(core.db, { ...view.task, ...changes });
}

/** Gives a machine a new task. Its old one is kept, and so are that one's other machines. */
export async function startTask(
  core: Core,
  caller: Caller,
  reference: string,
  input: { prompt?: string | undefined },
): Promise<Task> {
  const found = await findMachine(core, caller, reference, "operate");
  const prompt = await redacted(core, caller.projectId, input.prompt ?? null);
  const id = idFor(caller, "task");
  await operate(core, found, (machine) =>
    core.db.transaction().execute(async (db) => {
      const made = tasksOf(db, caller.projectId).where("id", "=", id);
      if (await made.executeTakeFirst()) return;
      await insertTask(db, caller.projectId, id);
      await db.updateTable("tasks").set({ prompt }).where("id", "=", id).execute();
      await change(db, machine, { taskId: id });
      await db.deleteFrom("machineBranches").where("machineId", "=", machine.id).execute();
      const view = { task: await made.executeTakeFirstOrThrow(), machine };
      await recordInTask(core, db, caller, view, {
        kind: "task.started",
        data: { prompt, previousTaskId: machine.taskId },
      });
    }),
  );
  await readMeter(core, found.id);
  await core.store.flush();
  return getTask(core, caller, id);
}

/** `reference` is a task, or a machine for its current one. */
export async function setPrompt(core: Core, caller: Caller, reference: string, prompt: string): Promise<Task> {
  const view = await findTask(core, caller, reference, "operate");
  return amend(core, caller, view, "task.prompted", { prompt: await redacted(core, caller.projectId, prompt) });
}

/** Its machines stay with it, so that what it has done still keeps them from doing that again. */
export async function endTask(
  core: Core,
  caller: Caller,
  reference: string,
  input: { outcome?: string | undefined },
): Promise<Task> {
  const view = await findTask(core, caller, reference, "operate");
  const outcome = await redacted(core, caller.projectId, input.outcome ?? view.task.outcome);
  return amend(core, caller, view, "task.ended", { outcome, endedAt: view.task.endedAt ?? Date.now() });
}

export async function getTask(core: Core, caller: Caller, reference: string): Promise<Task> {
  return present(core.db, (await findTask(core, caller, reference, "read")).task);
}

export async function listTasks(core: Core, caller: Caller, query: TaskQuery): Promise<Page<Task>> {
  let matching = tasksOf(core.db, caller.projectId);
  if (query.state) matching = matching.where("endedAt", query.state === "open" ? "is" : "is not", null);
  if (query.machine)
    matching = matching.where("id", "=", (await findMachine(core, caller, query.machine, "read")).taskId);
  const rows = matching
    .clearSelect()
    .select(["seq", "id", "outcome", "createdAt", "endedAt"])
    .select((row) => row.fn<string | null>("substr", ["prompt", row.lit(1), row.lit(LISTED_PROMPT)]).as("prompt"));
  const { items, nextCursor } = await readPage(rows, query, { newestFirst: true });
  return { items: await Promise.all(items.map((row) => present(core.db, row))), nextCursor };
}

export async function deleteTask(core: Core, caller: Caller, reference: string): Promise<void> {
  const { task } = await findTask(core, caller, reference, "operate");
  await core.db.transaction().execute(async (db) => {
    const holder = await db.selectFrom("machines").select("name").where("taskId", "=", task.id).executeTakeFirst();
    if (holder) {
      throw new BerthError("in_use", `machine "${holder.name}" still has task ${task.id}`, {
        hint: `delete the machine, or give it another: berth task start ${holder.name}`,
      });
    }
    await recordInTask(core, db, caller, { task }, { kind: "task.deleted" });
    await db.deleteFrom("tasks").where("id", "=", task.id).execute();
  });
  await core.store.flush();
}
