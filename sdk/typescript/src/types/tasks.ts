import type { Timestamp } from "./values.ts";

export type TaskState = "open" | "ended";

export interface TaskInfo {
  id: string;
  /** Cut short in a list. */
  prompt: string | null;
  state: TaskState;
  /** What was said of it when it was ended. */
  outcome: string | null;
  /** Those whose current task it is. */
  machines: { id: string; name: string }[];
  createdAt: Timestamp;
  endedAt: Timestamp | null;
}

/** Who wrote something into a task. The machine may be gone. */
export interface Authorship {
  actor: string;
  machineId: string | null;
  machineName: string | null;
  createdAt: Timestamp;
}

export interface Checkpoint<Data = unknown> extends Authorship {
  id: string;
  taskId: string;
  /** Counts the task's checkpoints, on all of its branches. */
  version: number;
  /** The one that it followed, or 0. */
  parentVersion: number;
  data: Data;
  note: string | null;
  /** The disk that is tied to it, while that exists. */
  snapshotId: string | null;
}

export interface CheckpointSettings {
  note?: string;
  /** Save only if the last checkpoint has this version (0 for none). Otherwise it throws `conflict`. */
  ifVersion?: number;
  /** Tie a snapshot of the machine's disk to it, so that both come back together. */
  snapshot?: boolean;
}

export interface DecisionSettings {
  why: string;
  /** What was turned down. */
  rejected?: string[];
}

export interface Decision extends Authorship {
  id: string;
  text: string;
  why: string;
  rejected: string[];
}

/** One command, and one way in which it has ended. */
export interface Attempt {
  command: string;
  cwd: string | null;
  why: string | null;
  outcome: "succeeded" | "failed" | "interrupted";
  exitCode: number | null;
  reason: string | null;
  /** The end of what it printed last time. */
  output: string;
  times: number;
  firstAt: Timestamp;
  lastAt: Timestamp;
  /** Of the last time, as is the machine. Null if it was only reported. */
  commandId: string | null;
  machineId: string;
  machineName: string;
}

export interface AttemptReport {
  command: string;
  exitCode: number;
  cwd?: string;
  /** What it printed. The end is kept. */
  output?: string;
}

export interface Brief {
  text: string;
  /** An estimate that errs on the high side. It is never above the budget. */
  tokens: number;
  /** What did not fit. */
  omitted: string[];
}

export interface OnceRun extends Authorship {
  taskId: string;
  key: string;
  state: "running" | "done" | "failed" | "unknown";
  /** Null unless a function is `done`. */
  result: unknown;
  /** Why it failed, or is unknown. */
  reason: string | null;
  /** If it is a command's. */
  commandId: string | null;
}
