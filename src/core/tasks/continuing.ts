// `create --task`: a new machine takes up a task.
import type { CreateMachine } from "../../contract/api/machines.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { currentBranch, joinBranch } from "./branches.ts";
import { lookUpCheckpoint } from "./checkpoints.ts";
import { findTask } from "./rows.ts";

/**
 * The task's id, and the snapshot that is tied to its last checkpoint, unless the request says what the disk is to hold.
 * An environment does not say so: it is also how a machine gets its rules and secrets back.
 */
export async function continuing(
  core: Core,
  caller: Caller,
  request: CreateMachine,
): Promise<Pick<CreateMachine, "task" | "from">> {
  if (request.task === undefined) return {};
  const { task } = await findTask(core, caller, request.task, "operate");
  const namesDisk = (request.from ?? request.image ?? request.repo) !== undefined;
  const last = await lookUpCheckpoint(core.db, task.id, (await currentBranch(core.db, task.id)).version);
  return { task: task.id, ...(!namesDisk && last?.snapshotId && { from: last.snapshotId }) };
}

/** In the transaction that adds the machine. A task that had ended is open again. */
export async function joinTask(db: Database, caller: Caller, machine: MachineRow): Promise<void> {
  // It throws if the task was deleted meanwhile.
  await db
    .updateTable("tasks")
    .set({ endedAt: null, outcome: null })
    .where("id", "=", machine.taskId)
    .returning("id")
    .executeTakeFirstOrThrow();
  await joinBranch(db, machine);
  await record(db, caller, { kind: "task.continued", machineId: machine.id });
}
