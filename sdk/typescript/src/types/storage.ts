import type { ObjectReport } from "./objects.ts";
import type { Timestamp } from "./values.ts";

export interface Image {
  name: string;
  digest: string;
  bytes: number;
  createdAt: Timestamp;
  /** `built`, `archive`, `export`, or the reference that it was pulled by. */
  source: string;
}

/** Something that has expired, or that nothing uses. */
export interface Garbage {
  kind: "snapshot" | "image" | "repository" | "logs" | "leftover";
  name: string;
  /** An estimate: data that something else shares stays. */
  bytes: number;
}

/** All sizes are bytes. */
export interface StorageReport {
  /** `onHost` is what the pool takes of the host's disk. */
  pool: { size: number; used: number; free: number; onHost: number };
  areas: {
    kind: "images" | "machines" | "snapshots" | "volumes" | "caches" | "overhead" | "logs" | "database" | "tools";
    count: number;
    bytes: number;
  }[];
  machines: { id: string; name: string; project: string; bytes: number; limit: number }[];
  /** Null if there is no object storage. */
  objects: ObjectReport | null;
  /** What `prune` would remove, with `leftovers`. */
  freeable: Garbage[];
}

export interface PruneResult {
  removed: Garbage[];
  /** Leftovers, unless they were asked for. */
  kept: Garbage[];
  /** Bytes given back to the host. */
  freed: number;
}
