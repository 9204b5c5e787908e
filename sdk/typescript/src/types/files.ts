import type { Timestamp } from "./values.ts";

export type FileType = "file" | "directory" | "symlink" | "other";

export interface FileInfo {
  /** Absolute. */
  path: string;
  name: string;
  type: FileType;
  size: number;
  /** Permission bits, as in `0o644`. */
  mode: number;
  uid: number;
  gid: number;
  modifiedAt: Timestamp;
  /** Where a link points. */
  target: string | null;
}

export interface FileEvent {
  /** `ready` comes first, once the watch is in place. After `overflow`, events were lost: list again. */
  type: "ready" | "created" | "changed" | "removed" | "overflow";
  path: string;
}

/** One path that differs between two states of a disk. */
export interface Change {
  path: string;
  /** The exact bytes of `path`, if they are not UTF-8. */
  pathBase64?: string;
  change: "added" | "changed" | "deleted";
  type: FileType;
  /** A unified diff, or a line that says why there is none. */
  patch?: string;
}
