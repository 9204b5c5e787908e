import type { MachineState } from "./machines.ts";
import type { Upload } from "./objects.ts";
import type { Duration, Labels, Timestamp } from "./values.ts";

export type SnapshotCause =
  "build" | "request" | "fork" | "rollback" | "rebuild" | "schedule" | "command" | "checkpoint" | "backup";

export interface Snapshot {
  id: string;
  name: string | null;
  machineId: string;
  machineName: string;
  /** Its nearest ancestor that still exists. */
  parentId: string | null;
  cause: SnapshotCause;
  /** Null if there is no object storage. */
  upload: Upload | null;
  /** It holds memory and running processes too. */
  live: boolean;
  labels: Labels;
  image: string;
  /** Written since its parent. Null only in the answer that creates it. */
  bytes: number | null;
  createdAt: Timestamp;
  lastUsedAt: Timestamp;
  /** Null if it is named, or a machine stands on it. */
  expiresAt: Timestamp | null;
}

/** A snapshot, its id, or `MACHINE@NAME`. Where a machine is known, its name alone will do. */
export type SnapshotReference = string | { id: string };

export interface NewSnapshot {
  /** A named snapshot never expires, and outlives its machine. */
  name?: string;
  labels?: Labels;
  /** With memory and running processes. */
  live?: boolean;
}

export interface ForkSettings {
  /** Each fork starts a task of its own, and does not share its parent's. */
  newTask?: boolean;
  /** With a `count` above 1, the forks are NAME-1, NAME-2 and so on. */
  name?: string;
  count?: number;
  /** Added to the parent's. */
  labels?: Labels;
  /** By default a fork expires when its parent does. */
  ttl?: Duration | null;
  /** Hold their writes until one of them is kept. */
  speculative?: boolean;
  /** With memory and running processes. */
  live?: boolean;
}

/** A forest: a snapshot hangs from its `parentId`, and a machine from its `snapshotId`. */
export interface Lineage {
  snapshots: Snapshot[];
  machines: { id: string; name: string; state: MachineState; snapshotId: string | null; forkedFrom: string | null }[];
}
