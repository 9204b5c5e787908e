export interface DiskRef {
  machineId: string;
  /** A machine gets a new disk at each rollback. */
  diskId: string;
}

/** Sizes are bytes. */
export interface PoolSpace {
  size: number;
  free: number;
  onHost: number;
}

export interface HostStorage {
  /** Empty, or a writable copy of a snapshot. */
  createDisk(disk: DiskRef, options: { fromSnapshot?: string | undefined }): Promise<void>;
  removeDisk(diskId: string): Promise<void>;
  /** After its last disk is removed. */
  forgetMachine(machineId: string): Promise<void>;
  /** What counts against the machine's limit. */
  diskUsage(disk: DiskRef): Promise<number>;
  /** Consistent at one instant, unsynced writes included, and durable when this resolves. */
  createSnapshot(disk: DiskRef, snapshotId: string): Promise<void>;
  removeSnapshot(snapshotId: string): Promise<void>;
  /** The bytes in a snapshot that were written after an ancestor of it. Without one, all its bytes. */
  measureSnapshot(snapshotId: string, ancestorId: string | null): Promise<number>;
  /** The ids of all that is stored, whether or not core knows of it. */
  list(): Promise<{ disks: string[]; snapshots: string[] }>;
  space(): Promise<PoolSpace>;
  /** `heldForDeleted` was written by machines that are gone, and lives on in snapshots and forks. */
  breakdown(): Promise<{
    used: number;
    heldForDeleted: number;
    tools: { count: number; bytes: number };
    ballast: number;
  }>;
  /** Resolves once the space of what was removed is back with the host. It also happens by itself, later. */
  reclaim(): Promise<void>;
}

/**
 * The disks of machines that are kept ready. The marks are in the pool, because an old copy of the database would
 * name disks that have been claimed since, and hold somebody's work.
 */
export interface UnclaimedDisks {
  list(): Promise<DiskRef[]>;
  mark(disk: DiskRef): Promise<void>;
  unmark(disk: DiskRef): Promise<void>;
}
