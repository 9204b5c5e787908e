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

/** Each of these says what the new disk is to hold. */
const DISK_FIELDS = new Set(["from", "image", "environment", "repo"]);

/** The request with `task` as an id. Unless it names a disk, it gets the one that is tied to the last checkpoint. */
export async function continuing(core: Core, caller: Caller, input: CreateMachine): Promise<CreateMachine> {
  if (input.task === undefined) return input;
  const { task } = await findTask(core, caller, input.task, "operate");
  const namesDisk = Object.entries(input).some(([field, value]) => DISK_FIELDS.has(field) && value !== undefined);
  const last = await lookUpCheckpoint(core.db, task.id, (await currentBranch(core.db, task.id)).version);
  return { ...input, task: task.id, ...(!namesDisk && last?.snapshotId && { from: last.snapshotId }) };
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
