import type { Duplex } from "node:stream";
import type { FileEvent, FileInfo } from "../../contract/api/files.ts";
import type { Page } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type {
  DialTarget,
  ListeningPort,
  ListenTarget,
  Place,
  ProcessEnd,
  ServiceSpec,
  ServiceStatus,
} from "../../contract/guest/calls.ts";
import type { ChangeManner, FileDetails } from "../../contract/guest/file-details.ts";

export type {
  DialTarget,
  GuestSettings,
  ListeningPort,
  ListenTarget,
  Place,
  ProcessEnd,
  ProcessSpec,
  ServiceSpec,
  ServiceStatus,
} from "../../contract/guest/calls.ts";

export type ByteStream = AsyncIterable<Uint8Array>;

export interface OutputChunk {
  type: "output";
  stream: "stdout" | "stderr";
  data: Uint8Array;
}

export type ProcessEvent = { type: "started"; pid?: number } | OutputChunk | ProcessEnd;

export interface ProcessInput {
  data: Uint8Array;
  close: boolean;
  /** With these, bytes that this writer already delivered are dropped, so a retry is safe. */
  from?: { writer: string; offset: number };
}

/** A machine's files. Failures are BerthErrors that name the path. */
export interface GuestFiles {
  /** Resolves once the file is open. The stream fails if it cannot be read to its end. */
  read(at: Place & { offset?: number; length?: number }, signal?: AbortSignal): Promise<ByteStream>;
  /** Atomic and durable. It writes through a link, and keeps an existing file's mode and owner unless told. */
  write(
    at: Place & { mode?: number; metadata?: Record<string, string> },
    content: ByteStream,
    signal?: AbortSignal,
  ): Promise<FileInfo>;
  stat(at: Place & { follow: boolean }): Promise<FileInfo>;
  /** For each of these absolute paths, in order. */
  details(paths: string[]): Promise<FileDetails[]>;
  list(at: Place & { cursor?: string; limit: number }): Promise<Page<FileInfo>>;
  makeDirectory(at: Place & { mode?: number }): Promise<FileInfo>;
  move(request: { from: string; to: string; user?: string }): Promise<FileInfo>;
  remove(at: Place & { recursive: boolean }): Promise<void>;
  /** Resolves once the watch is in place. The first event is `ready`. With `exact`, events say `how`. */
  watch(
    at: Place & { recursive: boolean; wake?: boolean; exact?: boolean },
    signal: AbortSignal,
  ): Promise<AsyncIterable<FileEvent & { how?: ChangeManner }>>;
  /** A tar stream of a directory's contents. */
  readTree(at: Place, signal?: AbortSignal): Promise<ByteStream>;
  writeTree(at: Place, tar: ByteStream, signal?: AbortSignal): Promise<void>;
}

export interface ServiceLogChunk {
  /** Stdout and stderr together. */
  data: Uint8Array;
  /** Where to read on from. It jumps ahead where old output was dropped. */
  cursor: number;
}

/** Nothing in the machine took the connection. The machine itself is well. */
export class ConnectionRefusedError extends BerthError {
  constructor(message: string) {
    super("guest_error", message, { hint: "Start the program that listens there, and try again." });
    this.name = "ConnectionRefusedError";
  }
}

export interface GuestServices {
  /** The whole set. Resolves once removed and changed services have stopped; it does not wait for readiness. */
  setServices(specs: ServiceSpec[]): Promise<void>;
  services(): Promise<ServiceStatus[]>;
  restartService(name: string): Promise<void>;
  /** With `follow`, it ends only when the service is removed. */
  serviceLogs(
    request: { name: string; cursor: number; follow: boolean },
    signal?: AbortSignal,
  ): AsyncIterable<ServiceLogChunk>;
}

export interface GuestListener {
  /** For TCP. */
  port?: number;
  /** For a Unix socket. */
  path?: string;
  /** Connections that were accepted carry on. */
  close(): void;
  /** Resolves when it no longer listens, whether by `close()` or because the connection to the agent ended. */
  closed: Promise<void>;
}

export type ConnectionHandler = (socket: Duplex, peer?: { address: string; port: number }) => void;

export interface GuestSockets {
  /** A connection with half-close. Throws ConnectionRefusedError if nothing takes it. */
  dial(target: DialTarget, signal?: AbortSignal): Promise<Duplex>;
  listen(target: ListenTarget, onConnection: ConnectionHandler): Promise<GuestListener>;
  /** The TCP ports on which something listens. */
  ports(): Promise<ListeningPort[]>;
}
