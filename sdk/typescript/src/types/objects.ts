import type { Timestamp } from "./values.ts";

/** How a snapshot, or a machine's disk, stands in object storage. */
export interface Upload {
  /** `dropped`: only object storage has it, and it is fetched when it is needed. */
  state: "waiting" | "uploaded" | "dropped";
  /** The moment that its verified upload holds. Null until there is one. */
  asOf: Timestamp | null;
  /** Why the last try failed. It is tried again. */
  error: string | null;
}

export interface ObjectReport {
  /** Where new uploads go. */
  url: string | null;
  /** Snapshots, counting machines' back-ups. */
  uploaded: number;
  waiting: number;
  /** Of those that are waiting. */
  failing: number;
  /** Snapshots and disks that no host has. */
  dropped: number;
  /** At most this much is in the store. */
  bytes: number;
  waitingSince: Timestamp | null;
  /** The oldest failure. */
  error: string | null;
}

/** How many local copies were dropped. */
export interface OffloadResult {
  disks: number;
  snapshots: number;
}
