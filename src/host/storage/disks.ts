import { chmod, lstat, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "pino";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, MiB } from "../../contract/units.ts";
import { bytesOnDisk } from "../../lib/bytes-on-disk.ts";
import type { Home } from "../../lib/home.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import { repeat } from "../../lib/waiting.ts";
import type { DiskRef, HostStorage } from "../interface/storage.ts";
import { createSubvolume, deleteSubvolume, describeSubvolume, snapshotSubvolume } from "./btrfs.ts";
import { DISK_LAYOUT, OFF_OVERLAY } from "./disk-layout.ts";
import type { Pool } from "./pool.ts";
import type { Account } from "./quotas.ts";
import { bytesWrittenAfter } from "./written-bytes.ts";

/** With less than this free, btrfs may take a snapshot and then be unable to write to what is made from it. */
const SNAPSHOT_ROOM = 32 * MiB;
/** More dirty data than this is flushed before the machine is frozen. */
const BRIEF_FLUSH = 8 * MiB;

/** What a snapshot needs of a machine that is running. */
export interface Writer {
  dirtyBytes(): Promise<number>;
  holdStill(): Promise<AsyncDisposable>;
}

export function diskPath(pool: Pool, diskId: string): string {
  return join(pool.root, "disks", diskId);
}

export function snapshotPath(pool: Pool, snapshotId: string): string {
  return join(pool.root, "snapshots", snapshotId);
}

export function accountOf(pool: Pool, { machineId, diskId }: DiskRef): Account {
  return { machineId, disk: diskPath(pool, diskId) };
}

export async function removeSubvolume(pool: Pool, path: string): Promise<void> {
  await unless(
    "ENOENT",
    pool.quotas.retireSubvolume(path).then(() => deleteSubvolume(path)),
  );
}

function poolFull(doing: string, cause?: unknown): BerthError {
  return new BerthError("disk_full", `cannot ${doing}: the host's storage pool is full`, {
    hint: "`berth df` shows where the space is; delete machines or snapshots, run `berth prune`, or free space on the host",
    cause,
  });
}

export async function openDisks(options: {
  pool: Pool;
  log: Logger;
  home: Home;
  writerOf(machineId: string): Writer | undefined;
  /** Removes what the runtimes keep in the pool for things that are gone. */
  removeUnused?(): Promise<void>;
}): Promise<HostStorage> {
  const { pool, log } = options;
  const scratch = join(pool.root, "scratch");
  for (const name of await readdir(scratch)) await removeSubvolume(pool, join(scratch, name));

  const turns = createTurns();
  let removedSinceReclaim = true;
  const reclaim = (): Promise<void> =>
    turns.take("reclaim", async () => {
      removedSinceReclaim = false;
      await options.removeUnused?.();
      await pool.reclaim();
      await pool.quotas.sweep();
    });
  const warn = (message: string) => (err: unknown) => log.warn({ err }, message);
  repeat(2000, () => pool.grow(), warn("cannot grow the pool"));
  repeat(20_000, async () => (removedSinceReclaim ? reclaim() : undefined), warn("cannot reclaim space"));

  async function remove(path: string): Promise<void> {
    await pool.removable();
    await removeSubvolume(pool, path);
    removedSinceReclaim = true;
  }

  /** Whatever fails, no half-made subvolume stays at `path`. */
  async function make(doing: string, path: string, work: () => Promise<void>): Promise<void> {
    const { free } = await pool.space();
    if (free < SNAPSHOT_ROOM) throw poolFull(`${doing} with ${formatSize(free)} free`);
    try {
      await work();
    } catch (error) {
      await remove(path).catch(warn("cannot remove a half-made subvolume"));
      throw isErrno(error, "ENOSPC", "EDQUOT", "EROFS") ? poolFull(doing, error) : error;
    }
  }

  return {
    createDisk({ machineId, diskId }, { fromSnapshot }) {
      const path = diskPath(pool, diskId);
      return make("make a disk", path, async () => {
        const group = await pool.quotas.groupFor(machineId);
        if (fromSnapshot) return snapshotSubvolume(snapshotPath(pool, fromSnapshot), path, { group });
        await createSubvolume(path, { group });
        const names = [...Object.values(DISK_LAYOUT), ...OFF_OVERLAY.map((entry) => entry.directory)];
        await Promise.all(names.map((name) => mkdir(join(path, name), 0o710)));
        // The upper directory is the machine's `/`, whatever this process's umask.
        await chmod(join(path, DISK_LAYOUT.upper), 0o755);
      });
    },
    removeDisk: (diskId) => remove(diskPath(pool, diskId)),
    forgetMachine: (machineId) => pool.quotas.retireMachine(machineId),
    diskUsage: (disk) => pool.quotas.used(accountOf(pool, disk)),

    createSnapshot({ machineId, diskId }, snapshotId) {
      const [source, path] = [diskPath(pool, diskId), snapshotPath(pool, snapshotId)];
      return make("take a snapshot", path, async () => {
        const writer = options.writerOf(machineId);
        // Flush before freezing, so that the machine stands still only for what it wrote in between.
        // A throwaway snapshot is the one way to flush this disk alone.
        if (writer && (await writer.dirtyBytes()) > BRIEF_FLUSH) {
          await snapshotSubvolume(source, join(scratch, snapshotId), { readOnly: true });
          await remove(join(scratch, snapshotId));
        }
        // Unfrozen, a database that is being written can come out corrupt.
        await using _still = await writer?.holdStill();
        await snapshotSubvolume(source, path, { readOnly: true });
      });
    },
    removeSnapshot: (snapshotId) => remove(snapshotPath(pool, snapshotId)),
    async measureSnapshot(snapshotId, ancestorId) {
      const after = ancestorId ? (await describeSubvolume(snapshotPath(pool, ancestorId))).createdIn : 0n;
      return bytesWrittenAfter(snapshotPath(pool, snapshotId), after);
    },

    list: async () => ({
      disks: await readdir(join(pool.root, "disks")),
      snapshots: await readdir(join(pool.root, "snapshots")),
    }),
    space: () => pool.space(),
    async breakdown() {
      const { size, free } = await pool.space();
      const { guestTools, programs, ballast } = options.home;
      const bytes = (await bytesOnDisk(guestTools)) + (await bytesOnDisk(programs));
      const tools = { count: (await readdir(guestTools)).length, bytes };
      return {
        used: size - free,
        heldForDeleted: await pool.quotas.heldForRetired(),
        tools,
        ballast: await bytesOnDisk(ballast),
      };
    },
    reclaim,
  };
}

/** Whether the guest has enabled units or made containers. Its first command may then count on them being up. */
export async function hasOwnDaemons(disk: string): Promise<boolean> {
  const holdsSomething = async (...parts: string[]): Promise<boolean> => {
    let path = disk;
    // Step by step: the guest wrote these, so none may be followed as a link. Nothing of it runs at this point.
    for (const part of parts) {
      path = join(path, part);
      if (!(await unless("ENOENT", lstat(path)))?.isDirectory()) return false;
    }
    return (await readdir(path)).length > 0;
  };
  return (
    (await holdsSomething(DISK_LAYOUT.upper, "etc", "systemd", "system")) || holdsSomething("docker", "containers")
  );
}
