import type { TerminalSize } from "../../contract/api/commands.ts";
import type { FileEvent, FileInfo } from "../../contract/api/files.ts";
import type { Page } from "../../contract/api/values.ts";

export type ByteStream = AsyncIterable<Uint8Array>;

export interface ProcessSpec {
  /** The command's id. */
  id: string;
  /** With neither `argv` nor `shell`, the user's login shell runs. */
  argv?: string[];
  shell?: string;
  cwd?: string;
  /** Laid over the user's HOME, USER, LOGNAME, SHELL, PATH, LANG and, in a terminal, TERM. */
  env: Record<string, string>;
  /** `NAME`, `UID`, or either with `:GROUP`. */
  user: string;
  timeoutMs?: number;
  tty?: TerminalSize;
  /** Otherwise stdin is empty. */
  openStdin: boolean;
}

export interface OutputChunk {
  type: "output";
  stream: "stdout" | "stderr";
  data: Uint8Array;
}

export type ProcessEnd =
  /** One of `code` and `signal` is set. A program that cannot be run ends 126 or 127, with the cause on stderr. */
  | { type: "exit"; code: number | null; signal: number | null; timedOut: boolean }
  | { type: "interrupted"; reason: string };

export interface ProcessInput {
  data: Uint8Array;
  close: boolean;
  /** With these, bytes that this writer already delivered are dropped, so a retry is safe. */
  from?: { writer: string; offset: number };
}

/** A path in a machine. A relative one starts at the home of `user`, who owns whatever is created. */
export interface Place {
  path: string;
  user?: string;
}

/** A machine's files. Failures are BerthErrors that name the path. */
export interface GuestFiles {
  /** Resolves once the file is open. The stream fails if it cannot be read to its end. */
  read(at: Place & { offset?: number; length?: number }, signal?: AbortSignal): Promise<ByteStream>;
  /** Atomic and durable. It writes through a link, and keeps an existing file's mode and owner unless told. */
  write(at: Place & { mode?: number }, content: ByteStream, signal?: AbortSignal): Promise<FileInfo>;
  stat(at: Place & { follow: boolean }): Promise<FileInfo>;
  list(at: Place & { cursor?: string; limit: number }): Promise<Page<FileInfo>>;
  makeDirectory(at: Place & { mode?: number }): Promise<FileInfo>;
  move(request: { from: string; to: string; user?: string }): Promise<FileInfo>;
  remove(at: Place & { recursive: boolean }): Promise<void>;
  /** Resolves once the watch is in place. The first event is `ready`. */
  watch(at: Place & { recursive: boolean }, signal: AbortSignal): Promise<AsyncIterable<FileEvent>>;
  /** A tar stream of a directory's contents. */
  readTree(at: Place, signal?: AbortSignal): Promise<ByteStream>;
  writeTree(at: Place, tar: ByteStream, signal?: AbortSignal): Promise<void>;
}
