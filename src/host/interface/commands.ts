import type { Screen, TerminalSize } from "../../contract/api/commands.ts";
import type { OutputChunk, ProcessEnd, ProcessInput, ProcessSpec } from "./guest.ts";
import type { BootRef } from "./machines.ts";

export type CommandEnd = ProcessEnd & {
  outputBytes: number;
  /** What the machine ran out of while a command that failed was running. */
  shortOf?: "memory" | "disk";
};

/** `cursor` is where to read on from, after the event. */
export type LogEvent = (OutputChunk | { type: "cut"; bytes: number }) & { cursor: number };

export interface LogOptions {
  /** A reader is expected: hold the command back rather than cut what that reader has not read. */
  attached: boolean;
}

export interface LogSummary {
  id: string;
  bytes: number;
  /** Milliseconds since the epoch. */
  modifiedAt: number;
}

/** Commands, and their output, which the host stores outside the machine. */
export interface HostCommands {
  /** Resolves once it has started, with its process id in the machine. If this throws, it never ran. */
  start(boot: BootRef, spec: ProcessSpec, options: LogOptions): Promise<{ pid?: number }>;
  /** Resolves once it has ended and all its output is stored. After a server restart, this adopts it. */
  ended(boot: BootRef, id: string, options: LogOptions): Promise<CommandEnd>;
  /** Core has recorded the end, so the machine may forget it. */
  release(boot: BootRef, id: string): Promise<void>;
  input(boot: BootRef, id: string, input: ProcessInput, signal?: AbortSignal): Promise<{ open: boolean }>;
  resize(boot: BootRef, id: string, size: TerminalSize): Promise<void>;
  signal(boot: BootRef, id: string, signal: number): Promise<void>;
  /** Closes its terminal or its pipes, as sshd does when a client goes. */
  hangUp(boot: BootRef, id: string): Promise<void>;
  kill(boot: BootRef, id: string): Promise<void>;

  /** With `follow`, it ends when the command does. */
  read(id: string, options: { cursor: number; follow: boolean; signal?: AbortSignal }): AsyncIterable<LogEvent>;
  screen(id: string, size: TerminalSize): Promise<Screen>;
  /** The logs of commands that have ended. */
  listLogs(): Promise<LogSummary[]>;
  removeLog(id: string): Promise<void>;
}
