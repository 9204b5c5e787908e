import { existsSync } from "node:fs";
import { chmod, mkdir, readFile, rm, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, GiB, MiB } from "../../contract/units.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import type { Home } from "../../lib/home.ts";
import { run } from "../../lib/programs.ts";
import { unless } from "../../lib/system-errors.ts";
import { eventually } from "../../lib/waiting.ts";
import { lockFile, tryLockFile } from "../linux/file-lock.ts";
import { flush } from "./btrfs.ts";
import { type GrowthLimits, nextSize, room, type Space, smallerSize } from "./growth.ts";
import { deviceAt, formatLoopFile, growLoopFile, mountLoopFile, shrinkFileSystem } from "./loop-file.ts";
import { openQuotas, type Quotas } from "./quotas.ts";

const FORMAT = 1;
const BTRFS_MAGIC = 0x9123683e;
const MIN_SIZE = 256 * MiB;

export interface PoolSettings extends GrowthLimits {
  /** A btrfs directory to use in place of a file in the home. */
  directory?: string | undefined;
}

/** The btrfs file system that holds images, machines' disks and snapshots. */
export interface Pool {
  root: string;
  quotas: Quotas;
  space(): Promise<Space & { room: number }>;
  /** Adds a step if the pool is getting full and the host has room. */
  grow(): Promise<void>;
  /** Takes back what the pool has promised and the host no longer has, as far as its data allows. */
  shrink(): Promise<void>;
  /** Until disposed, or until this process dies, `removable` waits in every process. */
  holdRemovals(): Promise<AsyncDisposable>;
  /** Await it between deleting a row and removing the subvolume that the row named. */
  removable(): Promise<void>;
  /** Waits for deleted subvolumes to be freed, and gives their space back to the host. */
  reclaim(): Promise<void>;
}

/** Makes and mounts the pool if need be. It stays mounted, since machines outlive the server. */
export async function openPool({ home, settings }: { home: Home; settings: PoolSettings }): Promise<Pool> {
  const root = settings.directory ?? home.poolMount;
  await mkdir(home.root, { recursive: true, mode: 0o700 });
  await chmod(home.root, 0o700);
  await using _lock = await lockFile(join(home.root, "pool.lock"));
  await mkdir(root, { recursive: true, mode: 0o700 });

  const inFile = !settings.directory;
  await (inFile ? mountPoolFile(home, settings) : requireBtrfs(root));
  // On disk a guest's setuid-root file is really root's, so no other user may get near it.
  await chmod(root, 0o700);
  await checkFormat(root);
  const quotas = await openQuotas(root);
  for (const name of ["images", "disks", "snapshots", "scratch"]) await mkdir(join(root, name), { recursive: true });

  async function space(): Promise<Space & { room: number }> {
    const [inside, outside] = await Promise.all([
      statfs(root),
      inFile && Promise.all([stat(home.poolFile), hostFree(home)]),
    ]);
    const free = inside.bavail * inside.bsize;
    const size = inside.blocks * inside.bsize;
    if (!outside) return { size, free, onHost: size - free, hostFree: free, room: free };
    const [{ blocks }, freeOnHost] = outside;
    const now = { size, free, onHost: blocks * 512, hostFree: freeOnHost };
    return { ...now, room: room(now, settings) };
  }

  const hold = join(root, "removals.lock");
  const pool: Pool = {
    root,
    quotas,
    space,
    async grow() {
      if (!inFile) return;
      const now = await space();
      const size = nextSize(now, settings);
      // Looked up each time: a pool that was mounted again may be on another device.
      const device = size > now.size ? await deviceAt(root) : undefined;
      if (device) await growLoopFile({ file: home.poolFile, device, target: root, size });
    },
    async shrink() {
      const now = await space();
      const size = inFile ? smallerSize(now, settings) : undefined;
      if (size !== undefined) await shrinkFileSystem(root, { from: now.size, to: size });
    },
    async holdRemovals() {
      const lock = await lockFile(hold);
      return { [Symbol.asyncDispose]: () => rm(hold, { force: true }).finally(() => lock.close()) };
    },
    async removable() {
      await eventually(async () => {
        if (!existsSync(hold)) return true;
        await using free = await tryLockFile(hold);
        return free !== undefined;
      }, Number.POSITIVE_INFINITY);
    },
    async reclaim() {
      // Each commit moves freed space one stage on: deleted, cleaned, unpinned.
      await run("btrfs", ["filesystem", "sync", root]);
      await run("btrfs", ["subvolume", "sync", root]);
      await run("btrfs", ["filesystem", "sync", root]);
      await flush(root);
      if (inFile) await run("fstrim", [root]);
    },
  };
  await pool.grow();
  return pool;
}

const BUSY_MS = 20_000;

/** Unmounts the pool file, if it is mounted. */
export async function closePool(home: Home): Promise<void> {
  const unmount = async () => (await deviceAt(home.poolMount)) && run("umount", [home.poolMount]);
  // A process that the server started, such as its surveyor, may take a moment to see that it is gone.
  for (const until = performance.now() + BUSY_MS; performance.now() < until; await sleep(200)) {
    const [tried] = await Promise.allSettled([unmount()]);
    if (tried.status === "fulfilled") return;
  }
  await unmount();
}

export async function hostFree(home: Home): Promise<number> {
  const { bavail, bsize } = await statfs(home.root);
  return bavail * bsize;
}

async function mountPoolFile(home: Home, settings: PoolSettings): Promise<string> {
  const mounted = await deviceAt(home.poolMount);
  if (mounted) return mounted;
  if (!(await unless("ENOENT", stat(home.poolFile)))) {
    const free = await hostFree(home);
    const size = nextSize({ size: 0, free: 0, onHost: 0, hostFree: free }, settings);
    if (size < MIN_SIZE) {
      throw new BerthError(
        "disk_full",
        `cannot make the storage pool: ${home.root} has only ${formatSize(free)} free`,
        {
          hint: `free ${formatSize(settings.reserve + 4 * GiB)} there, or set BERTH_HOME to a directory on a larger disk`,
        },
      );
    }
    await formatLoopFile(home.poolFile, size);
  }
  return mountLoopFile(home.poolFile, home.poolMount);
}

async function requireBtrfs(directory: string): Promise<undefined> {
  if ((await statfs(directory)).type >>> 0 === BTRFS_MAGIC) return;
  throw new BerthError("invalid_argument", `the pool directory ${directory} is not on btrfs`, {
    hint: "name a directory on a btrfs file system, or leave pool.directory out to keep the pool in a file",
  });
}

async function checkFormat(root: string): Promise<void> {
  const marker = join(root, "format");
  const found = await unless("ENOENT", readFile(marker, "utf8"));
  if (found === undefined) return writeAtomically(marker, `${FORMAT}\n`);
  if (Number(found) === FORMAT) return;
  throw new BerthError("unsupported", `the pool in ${root} has format ${found.trim()}; this Berth reads ${FORMAT}`, {
    hint: "run the newer Berth that wrote it",
  });
}
