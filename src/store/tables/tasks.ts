import type { Generated } from "kysely";
import type { Attempt } from "../../contract/api/tasks.ts";
import type { Json } from "../json.ts";
import type { Bit, ObjectTable } from "../tables.ts";

interface TaskTable extends ObjectTable {
  projectId: string;
  /** Null for the first branch, which has the task's own id. */
  mainBranchId: string | null;
  endedAt: number | null;
  outcome: string | null;
  prompt: string | null;
}

export interface Author {
  taskId: string;
  actor: string;
  machineId: string | null;
  machineName: string | null;
}

interface CheckpointTable extends ObjectTable, Author {
  version: number;
  parentVersion: number;
  note: string | null;
  snapshotId: string | null;
  keepsSnapshot: Bit;
  data: Json<unknown>;
}

/** One command, and one way in which it has ended. */
interface AttemptTable extends Omit<Attempt, "firstAt" | "lastAt"> {
  seq: Generated<number>;
  taskId: string;
  commandHash: string;
  endingHash: string;
  firstAt: number;
  lastAt: number;
}

interface OnceTable extends ObjectTable, Author {
  key: string;
  /** For a command's run it stays `running`: the command's own row tells. */
  state: "running" | "done" | "failed";
  commandId: string | null;
  holder: string | null;
  leaseMs: number;
  renewedAt: number;
  /** What its result takes, or may come to take. */
  bytes: number;
  reason: string | null;
  result: Json<unknown> | null;
}

export interface TaskTables {
  tasks: TaskTable;
  checkpoints: CheckpointTable;
  /** A branch with no row has no checkpoint. `movedAt` is 0 while it stands where it was forked. */
  branches: { id: string; taskId: string; version: number; movedAt: number };
  /** A machine with no row is on its task's first branch. `diskLacks` is a checkpoint that its disk is older than, or 0. */
  machineBranches: { machineId: string; branchId: string; diskLacks: number };
  /** The checkpoint that comes back with a snapshot. */
  snapshotCheckpoints: { snapshotId: string; taskId: string; version: number };
  taskDecisions: ObjectTable & Author & { text: string; why: string; rejected: Json<string[]> };
  attempts: AttemptTable;
  /** Commands that are not among their task's attempts yet. */
  unfiledCommands: { commandId: string; taskId: string; machineName: string };
  onceRuns: OnceTable;
  /** Forks that a machine made. `rootId` is the one that a person gave the right to; `makerIds` may command this one. */
  selfForks: { machineId: string; rootId: string; makerIds: Json<string[]> };
}
