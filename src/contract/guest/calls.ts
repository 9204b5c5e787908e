// What the host may ask of a guest agent. Types alone: the agent trusts the host, and the host checks every answer.

import type { TerminalSize } from "../api/commands.ts";
import type { FileInfo } from "../api/files.ts";
import type { Page } from "../api/values.ts";
import type { FileDetails } from "./file-details.ts";

/** For a machine whose kernel is its own. Sizes are bytes. */
export interface KernelSettings {
  /** The host's time, in milliseconds. */
  now: number;
  seed: string;
  /** How many times longer than usual things may take. */
  patience: number;
  pids: number;
  /** The size that its disk has at least, and how much of that it may fill. */
  diskSize: number;
  diskRoom: number;
}

export interface Vitals {
  oomKills: number;
  diskFree: number;
}

export interface GuestSettings {
  kernel?: KernelSettings;
  hostname: string;
  /** 32 hexadecimal digits. */
  machineId: string;
  /**
   * Each is written only if it differs, and replaces a link at its path. The mode is 0o644 unless told.
   * With `append`, the content is added to what the file holds, unless it is there already.
   */
  files: { path: string; content: string; mode?: number; append?: boolean }[];
  /** Start systemd at once, and hold commands until the boot has finished. */
  waitForBoot: boolean;
  /** It is nobody's yet: systemd waits until it is configured again. */
  unclaimed?: boolean;
  /** In a copy of a machine, the new id of each command that was running. One that is not there is passed over. */
  commandIds?: Record<string, string>;
  /** False on a kernel that systemd does not run on. */
  systemd?: boolean;
  /** For the agent to enforce, on a kernel that would sooner die whole. `memory` is bytes. */
  limits?: { memory: number; pids: number };
}

export interface Invocation {
  /** With neither `argv` nor `shell`, the user's login shell runs. */
  argv?: string[];
  shell?: string;
  cwd?: string;
  /** Laid over the user's HOME, USER, LOGNAME, SHELL, PATH, LANG and, in a terminal, TERM. */
  env: Record<string, string>;
  /** As under sshd: the user's own shell runs `shell`, and a terminal takes these modes (RFC 4254, by opcode). */
  login?: { terminalModes?: Record<number, number> };
  /** `NAME`, `UID`, or either with `:GROUP`. */
  user: string;
}

export interface ProcessSpec extends Invocation {
  /** The command's id. */
  id: string;
  timeoutMs?: number;
  /** The timeout kills the first process alone, and not its tree. */
  spareChildren?: boolean;
  tty?: TerminalSize;
  /** Otherwise stdin is empty. */
  openStdin: boolean;
}

export type ProcessEnd =
  /** One of `code` and `signal` is set. A program that cannot be run ends 126 or 127, with the cause on stderr. */
  | { type: "exit"; code: number | null; signal: number | null; timedOut: boolean; at?: number }
  | { type: "interrupted"; reason: string };

/** A path in a machine. A relative one starts at the home of `user`, who owns whatever is created. */
export interface Place {
  path: string;
  user?: string;
}

/** With no host: 127.0.0.1, then ::1, then the machine's own addresses. A name is resolved in the machine. */
export type DialTarget = { host?: string; port: number } | { path: string };

/** Port 0 takes a free one. The host "" or "*" means every address. */
export type ListenTarget = { host: string; port: number } | { unix: true; user: string; path?: string };

export interface ListeningPort {
  address: string;
  port: number;
}

export interface ServiceSpec extends Invocation {
  name: string;
  /** It is ready once this port takes a connection. With no port, once it has started. */
  port?: number;
  /** It is ready once a GET of this path on `port` answers with a status below 400. */
  readyPath?: string;
}

export interface ServiceStatus {
  name: string;
  state: "starting" | "ready" | "backoff";
  pid: number | null;
  /** In this boot, since its spec last changed. */
  restarts: number;
  /** `error` says why it could not be started, where that is how the last try ended. */
  lastExit: { code: number | null; signal: number | null; error: string | null; at: string } | null;
}

/** Why a call failed: a BerthError's fields. */
export interface Fault {
  code: string;
  message: string;
  hint: string;
  field?: string;
}

/** Each call's parameters, and the last message of its channel. docs/guest-agent.md has what flows in between. */
export interface Calls {
  configure(params: GuestSettings): void;
  vitals(params: object): Vitals;
  shutdown(params: { reason: string }): void;
  powerOff(params: object): void;
  memoryKills(params: object): number;

  run(params: ProcessSpec): ProcessEnd;
  follow(params: { id: string; offset: number }): ProcessEnd;
  input(params: { id: string; close: boolean; from?: { writer: string; offset: number } }): { open: boolean };
  resize(params: { id: string; size: TerminalSize }): void;
  signal(params: { id: string; signal: number }): void;
  hangUp(params: { id: string }): void;
  kill(params: { id: string }): void;
  forget(params: { id: string }): void;
  list(params: object): string[];

  readFile(params: Place & { offset?: number; length?: number }): void;
  writeFile(params: Place & { mode?: number; metadata?: Record<string, string> }): FileInfo;
  statFile(params: Place & { follow: boolean }): FileInfo;
  fileDetails(params: { paths: string[] }): FileDetails[];
  listFiles(params: Place & { cursor?: string; limit: number }): Page<FileInfo>;
  makeDirectory(params: Place & { mode?: number }): FileInfo;
  moveFile(params: { from: string; to: string; user?: string }): FileInfo;
  removeFile(params: Place & { recursive: boolean }): void;
  watchFiles(params: Place & { recursive: boolean; exact?: boolean }): void;
  readTree(params: Place): void;
  writeTree(params: Place): void;

  dial(params: DialTarget): void;
  listen(params: ListenTarget): void;
  accept(params: { connection: number }): void;
  ports(params: object): ListeningPort[];

  setServices(params: { specs: ServiceSpec[] }): void;
  services(params: object): ServiceStatus[];
  restartService(params: { name: string }): void;
  serviceLogs(params: { name: string; cursor: number; follow: boolean }): void;
}

export type Method = keyof Calls;
export type Params<M extends Method> = Parameters<Calls[M]>[0];
export type Result<M extends Method> = ReturnType<Calls[M]>;
