import { z } from "zod";
import { formatSize, KiB, MiB } from "../units.ts";
import type { Routes } from "./route.ts";
import { Count, duration, Flag, PageQuery, page, Reference, Time, text } from "./values.ts";

/** What one task may hold. docs/tasks.md states each of these. */
export const TASK_LIMITS = {
  promptBytes: 256 * KiB,
  checkpointBytes: 128 * KiB,
  checkpoints: 1000,
  /** How many of the newest tied checkpoints keep their snapshot, beside those that a branch stands at. */
  tiedSnapshots: 20,
  decisions: 2000,
  attempts: 2000,
  onceKeys: 10_000,
  onceResultBytes: 64 * KiB,
  onceBytes: 32 * MiB,
  jsonDepth: 100,
} as const;

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => isShallow(inner, levels - 1));
}

function json(maxBytes: number) {
  return z
    .unknown()
    .refine((value) => value !== undefined, { message: "is required", abort: true })
    .refine((value) => isShallow(value, TASK_LIMITS.jsonDepth), {
      message: `must be nested at most ${TASK_LIMITS.jsonDepth} deep`,
      abort: true,
    })
    .refine(
      (value) => new TextEncoder().encode(JSON.stringify(value)).length <= maxBytes,
      `must be at most ${formatSize(maxBytes)} as JSON`,
    );
}

const words = (maxBytes: number) => text(maxBytes).refine((value) => value.trim() !== "", "must not be empty");
const author = {
  actor: z.string(),
  machineId: z.string().nullable(),
  machineName: z.string().nullable(),
  createdAt: Time,
};

export const TaskState = z.enum(["open", "ended"]);

export const Task = z
  .object({
    id: z.string(),
    prompt: z.string().nullable(),
    state: TaskState,
    outcome: z.string().nullable().describe("What was said of it when it was ended."),
    machines: z.array(z.object({ id: z.string(), name: z.string() })).describe("Those whose current task it is."),
    createdAt: Time,
    endedAt: Time.nullable(),
  })
  .meta({ id: "Task" });
export type Task = z.output<typeof Task>;

const Prompt = words(TASK_LIMITS.promptBytes);

export const TaskQuery = PageQuery.extend({
  state: TaskState.optional(),
  machine: Reference.optional().describe("Only this machine's current task."),
});
export type TaskQuery = z.output<typeof TaskQuery>;

export const Checkpoint = z
  .object({
    id: z.string(),
    taskId: z.string(),
    version: z.int().describe("Counts the task's checkpoints, on all of its branches."),
    parentVersion: z.int().describe("The one that it followed, or 0."),
    data: z.unknown(),
    note: z.string().nullable(),
    snapshotId: z.string().nullable().describe("The disk that is tied to it, while that exists."),
    ...author,
  })
  .meta({ id: "Checkpoint" });
export type Checkpoint = z.output<typeof Checkpoint>;

export const SaveCheckpoint = z
  .strictObject({
    data: json(TASK_LIMITS.checkpointBytes).describe("Any JSON: the plan, and how far it has come."),
    note: words(1024).optional(),
    ifVersion: z.int().min(0).optional().describe("Save only if the last checkpoint has this version; 0 for none."),
    snapshot: z.boolean().optional().describe("Tie a snapshot of the machine's disk to it."),
  })
  .meta({ id: "SaveCheckpoint" });
export type SaveCheckpoint = z.output<typeof SaveCheckpoint>;

export const Decision = z
  .object({ id: z.string(), text: z.string(), why: z.string(), rejected: z.array(z.string()), ...author })
  .meta({ id: "TaskDecision" });
export type Decision = z.output<typeof Decision>;

export const Decide = z
  .strictObject({
    text: words(2048).describe("What was chosen."),
    why: words(4096),
    rejected: z.array(words(1024)).max(16).optional().describe("What was turned down."),
  })
  .meta({ id: "Decide" });
export type Decide = z.output<typeof Decide>;

export const AttemptOutcome = z.enum(["succeeded", "failed", "interrupted"]);

export const Attempt = z
  .object({
    command: z.string(),
    cwd: z.string().nullable(),
    why: z.string().nullable(),
    outcome: AttemptOutcome,
    exitCode: z.int().nullable(),
    reason: z.string().nullable(),
    output: z.string().describe("The end of what it printed last time."),
    times: z.int().describe("How often it has ended this way."),
    firstAt: Time,
    lastAt: Time,
    commandId: z.string().nullable().describe("Of the last time, as is the machine. Null if it was only reported."),
    machineId: z.string(),
    machineName: z.string(),
  })
  .meta({ id: "Attempt" });
export type Attempt = z.output<typeof Attempt>;

export const ReportAttempt = z
  .strictObject({
    command: words(64 * KiB),
    exitCode: z.int().min(0).max(255),
    cwd: text(16 * KiB).optional(),
    output: text(64 * KiB)
      .optional()
      .describe("What it printed. The end is kept."),
  })
  .meta({ id: "ReportAttempt" });
export type ReportAttempt = z.output<typeof ReportAttempt>;

export const TriedQuery = z.strictObject({
  query: text(512).default("").describe("Words to look for. With none, the newest come first."),
  failed: Flag.default(false).describe("Only those that did not succeed."),
  limit: Count.min(1).max(100).default(10),
});
export type TriedQuery = z.output<typeof TriedQuery>;

export const Brief = z
  .object({
    text: z.string(),
    tokens: z.int().describe("An estimate that errs on the high side. It is never above the budget."),
    omitted: z.array(z.string()).describe("What did not fit."),
  })
  .meta({ id: "Brief" });
export type Brief = z.output<typeof Brief>;

export const OnceKey = text(256).min(1);

export const OnceRun = z
  .object({
    taskId: z.string(),
    key: z.string(),
    state: z.enum(["running", "done", "failed", "unknown"]),
    result: z.unknown().describe("Null unless a function is `done`."),
    reason: z.string().nullable().describe("Why it failed, or is unknown."),
    commandId: z.string().nullable().describe("If it is a command's."),
    ...author,
  })
  .meta({ id: "OnceRun" });
export type OnceRun = z.output<typeof OnceRun>;

const holder = text(128)
  .min(16)
  .describe("A random word that the asker makes up, and that shows the claim is its own.");
const result = json(TASK_LIMITS.onceResultBytes).optional();

export const ClaimOnce = z.strictObject({
  key: OnceKey,
  holder,
  lease: duration(1, 86_400).default(30).describe("Claim again within this time, or the outcome is `unknown`."),
});
export type ClaimOnce = z.output<typeof ClaimOnce>;

export const FinishOnce = z.strictObject({
  key: OnceKey,
  holder,
  result,
  error: text(4096).optional().describe("It failed, for this reason."),
});
export type FinishOnce = z.output<typeof FinishOnce>;

export const SettleOnce = z.strictObject({
  key: OnceKey,
  as: z.enum(["done", "retry"]).describe("`retry` frees the key for whoever asks next."),
  result,
});
export type SettleOnce = z.output<typeof SettleOnce>;

/** `{task}` is a task's id, or a machine, which stands for its current task and its own branch of checkpoints. */
export const taskRoutes = {
  startTask: {
    method: "POST",
    path: "/v1/machines/{machine}/task",
    summary: "Give a machine a new task",
    body: z.strictObject({ prompt: Prompt.optional() }),
    response: Task,
    status: 201,
  },
  listTasks: {
    method: "GET",
    path: "/v1/tasks",
    summary: "List tasks, newest first. Long prompts are cut short",
    query: TaskQuery,
    response: page(Task),
  },
  getTask: {
    method: "GET",
    path: "/v1/tasks/{task}",
    summary: "Describe a task, given its id or a machine that has it",
    response: Task,
  },
  updateTask: {
    method: "PATCH",
    path: "/v1/tasks/{task}",
    summary: "Set a task's prompt",
    body: z.strictObject({ prompt: Prompt }),
    response: Task,
  },
  endTask: {
    method: "POST",
    path: "/v1/tasks/{task}/end",
    summary: "Mark a task as ended. All that it holds is kept",
    body: z.strictObject({ outcome: words(4096).optional() }),
    response: Task,
    rejoins: true,
  },
  deleteTask: { method: "DELETE", path: "/v1/tasks/{task}", summary: "Delete a task that no machine has" },
  saveCheckpoint: {
    method: "POST",
    path: "/v1/tasks/{task}/checkpoints",
    summary: "Save a checkpoint",
    body: SaveCheckpoint,
    response: Checkpoint,
    status: 201,
    rejoins: true,
  },
  listCheckpoints: {
    method: "GET",
    path: "/v1/tasks/{task}/checkpoints",
    summary: "List the checkpoints of every branch, newest first and without their data",
    query: PageQuery,
    response: page(Checkpoint.omit({ data: true })),
  },
  getCheckpoint: {
    method: "GET",
    path: "/v1/tasks/{task}/checkpoint",
    summary: "The last checkpoint, or the one with this version",
    query: z.strictObject({ version: Count.min(1).optional() }),
    response: z.object({ checkpoint: Checkpoint.nullable().describe("Null if none has been saved.") }),
  },
  decide: {
    method: "POST",
    path: "/v1/tasks/{task}/decisions",
    summary: "Note what was chosen, why, and what was turned down",
    body: Decide,
    response: Decision,
    status: 201,
    rejoins: true,
  },
  listDecisions: {
    method: "GET",
    path: "/v1/tasks/{task}/decisions",
    summary: "List decisions, oldest first",
    query: PageQuery,
    response: page(Decision),
  },
  searchAttempts: {
    method: "GET",
    path: "/v1/tasks/{task}/tried",
    summary: "Search the task's commands and how they ended, best match first",
    query: TriedQuery,
    response: page(Attempt),
  },
  reportAttempt: {
    method: "POST",
    path: "/v1/machines/{machine}/attempts",
    summary: "Tell a machine's task of a command that Berth did not start",
    body: ReportAttempt,
  },
  getBrief: {
    method: "GET",
    path: "/v1/tasks/{task}/brief",
    summary: "Where a task stands, as text for a model",
    query: z.strictObject({ budget: Count.min(50).max(50_000).default(2000).describe("Tokens.") }),
    response: Brief,
  },
  claimOnce: {
    method: "POST",
    path: "/v1/tasks/{task}/once",
    summary: "Claim a key, renew one's own claim, or learn what became of another's",
    body: ClaimOnce,
    response: OnceRun.extend({ claimed: z.boolean().describe("The work is this holder's to do.") }),
    rejoins: true,
  },
  finishOnce: {
    method: "POST",
    path: "/v1/tasks/{task}/once/finish",
    summary: "Report how the work under one's own claim ended",
    body: FinishOnce,
    response: OnceRun,
    rejoins: true,
  },
  settleOnce: {
    method: "POST",
    path: "/v1/tasks/{task}/once/settle",
    summary: "Say that a key's work was done after all, or that it may be tried again",
    body: SettleOnce,
  },
  listOnceRuns: {
    method: "GET",
    path: "/v1/tasks/{task}/once",
    summary: "List what was done under a key, oldest first",
    query: PageQuery,
    response: page(OnceRun),
  },
} as const satisfies Routes;
