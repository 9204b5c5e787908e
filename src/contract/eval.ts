// The bounds of an eval, and what a host and its worker say: one job in, and a JSON object on each line out.
import type { EvalFile } from "./api/eval.ts";
import { GiB, MiB } from "./units.ts";

/** docs/eval.md states each of these. Times are seconds. */
export const EVAL_LIMITS = {
  timeoutDefault: 10,
  timeout: 300,
  memoryDefault: 128 * MiB,
  memory: 2 * GiB,
  files: 1000,
  pathBytes: 1024,
  /** Of stdout and stderr together, of the value, and of the files that come back. */
  outputBytes: MiB,
  valueBytes: MiB,
  filesBytes: 8 * MiB,
  /** Of one answer from the network. */
  responseBytes: 32 * MiB,
  atOnceInProject: 8,
  waitingInProject: 1000,
  atOnceOnHost: 64,
} as const;

/** The working directory, which holds the files. */
export const EVAL_DIRECTORY = "/work";

/** The descriptor of the socket between host and worker. */
export const WORKER_CHANNEL = 3;

export interface EvalJob {
  language: "bash" | "ts";
  code: string;
  files: Record<string, EvalFile>;
  stdin: string;
  env: Record<string, string>;
  /** Seconds. */
  timeout: number;
  /** Bytes. */
  memory: number;
}

export interface WorkerJob extends EvalJob {
  /** The certificates to trust, as PEM. Without them, the worker has no network. */
  trusted?: string[] | undefined;
}

/** Work that ran into a limit returns no files. */
export type EvalLimit = "time" | "memory" | "files" | "name" | "value";

export type WorkerMessage =
  | { type: "ready" }
  | { type: "output"; stream: "stdout" | "stderr"; text: string }
  | { type: "truncated" }
  | { type: "limit"; limit: EvalLimit }
  | { type: "end"; exitCode: number; value?: unknown; files: Record<string, EvalFile>; deleted: string[] };
