import type { Duration, Size, Timestamp } from "./values.ts";

/** A command is `interrupted` if its machine stopped under it. It is never run again by itself. */
export type CommandState = "running" | "exited" | "interrupted";

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface CommandInfo {
  id: string;
  machineId: string;
  argv: string[] | null;
  shell: string | null;
  cwd: string | null;
  user: string;
  tty: TerminalSize | null;
  /** Whether its stdin was left open. */
  interactive: boolean;
  key: string | null;
  once: string | null;
  why: string | null;
  state: CommandState;
  /** 128+n after signal n, 124 after a timeout; null unless it has `exited`. */
  exitCode: number | null;
  /** The signal that ended it. */
  signal: string | null;
  timedOut: boolean;
  /** Why it ended, where the exit code does not say: out of memory, archived. */
  reason: string | null;
  /** It had already failed the same way in this task: how often, and the last time. */
  failedBefore: { times: number; lastAt: Timestamp; commandId: string; machineName: string } | null;
  startedAt: Timestamp;
  endedAt: Timestamp | null;
}

export interface CommandResult<Output = string> extends CommandInfo {
  stdout: Output;
  stderr: Output;
  /** There is output beyond this. Read on from `cursor` with `Command.output`. */
  truncated: boolean;
  cursor: number;
}

/** A string is run by bash (or sh, in an image without it). An array is run as it stands, with no shell. */
export type CommandLine = string | readonly string[];

export interface CommandSettings {
  /** By default, the user's home. */
  cwd?: string;
  env?: Record<string, string>;
  /** A name or an id, optionally with `:GROUP`. By default, root. */
  user?: string;
  /** Then its whole process tree is killed. By default there is none. */
  timeout?: Duration;
  /** Run it in a terminal, which merges stderr into stdout. */
  tty?: boolean | TerminalSize;
  /** A repeat under this key joins or returns the first run, if that run is part of this disk's history. */
  key?: string;
  /** Like `key`, but for the whole task, whichever machine asks. After an interrupted run it throws `outcome_unknown`. */
  once?: string;
  /** A note on its purpose, kept with it. */
  why?: string;
}

export interface StartSettings extends CommandSettings {
  /** Keep stdin open for `write`. A terminal's always is. */
  interactive?: boolean;
  /** You are about to read `output()`: hold the command back rather than cut what you have not read. */
  attach?: boolean;
  /** It does not keep the machine awake just by running. */
  background?: boolean;
}

export interface ResultSettings {
  /** With `"bytes"`, `stdout` and `stderr` are exact `Uint8Array`s. */
  encoding?: "utf8" | "bytes";
  /** How much output to return: 16 MiB by default, 32 MiB at most. */
  maxOutput?: Size;
}

export interface OutputChunk {
  stream: "stdout" | "stderr";
  data: Uint8Array;
  /** Where to read on from, after this chunk. */
  cursor: number;
  /** Bytes that the server dropped here to bound its log. Where this is not 0, `data` is empty. */
  cut: number;
}

export interface Screen extends TerminalSize {
  /** Escape sequences that draw the terminal as it stands. */
  data: string;
  /** Follow the output from here. */
  cursor: number;
}
