import type { Duration, Timestamp } from "./values.ts";

/** Give one of `argv` and `shell`. */
export interface ServiceDefinition {
  /** Run with no shell. */
  argv?: string[];
  /** Run by bash, or by sh in an image without it. */
  shell?: string;
  cwd?: string;
  /** Laid over the machine's variables. */
  env?: Record<string, string>;
  user?: string;
  /** It is ready once this port takes a connection. */
  port?: number;
  /** It is ready once a GET of this path on `port` answers with a status below 400. */
  readyPath?: string;
}

export interface ServiceWait {
  /** Fail unless it is ready within this long: 60 seconds by default. It stays defined either way. 0 returns at once. */
  wait?: Duration;
}

export interface ServiceSettings extends Omit<ServiceDefinition, "argv" | "shell">, ServiceWait {
  /** Take the place of a different service of this name. */
  replace?: boolean;
}

export interface Service {
  name: string;
  argv: string[] | null;
  shell: string | null;
  cwd: string | null;
  env: Record<string, string>;
  user: string;
  port: number | null;
  readyPath: string | null;
  /** `asleep` and `stopped` follow the machine. `unknown` means that the machine did not answer. */
  state: "starting" | "ready" | "backoff" | "asleep" | "stopped" | "unknown";
  pid: number | null;
  /** In this boot, since its definition last changed. */
  restarts: number;
  /** `error` says why it could not be started. */
  lastExit: { code: number | null; signal: string | null; error: string | null; at: Timestamp } | null;
}

export interface ServiceOutput {
  /** Stdout and stderr together. */
  data: Uint8Array;
  /** Where to read on from. It jumps ahead where old output was dropped. */
  cursor: number;
}
