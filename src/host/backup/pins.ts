// While a back-up runs, POOL/backup holds read-only copies of what it reads, so that machines can change and go meanwhile.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { eventually } from "../../lib/waiting.ts";
import { cgroupAt, findCgroupLayout } from "../linux/cgroups.ts";
import { lockFile, tryLockFile } from "../linux/file-lock.ts";
import { bootPaths } from "../machines/boot-record.ts";
import { freezeVmDisk } from "../runtimes/microvm/backup.ts";
import { request, snapshotSubvolume, struct } from "../storage/btrfs.ts";
import { removeSubvolume } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";

const FREEZE_DEADLINE_MS = 30_000;

const directoryOf = (pool: Pool): string => join(pool.root, "backup");
const lockOf = (pool: Pool): string => join(pool.root, "backup.lock");

async function clear(pool: Pool): Promise<void> {
  for (const name of (await unless("ENOENT", readdir(directoryOf(pool)))) ?? []) {
    await removeSubvolume(pool, join(directoryOf(pool), name));
  }
  await rm(directoryOf(pool), { recursive: true, force: true });
}

/** Frees what a back-up that was killed still holds. */
export async function clearAbandonedPins(pool: Pool): Promise<void> {
  if (!existsSync(directoryOf(pool))) return;
  await using abandoned = await tryLockFile(lockOf(pool));
  if (abandoned) await clear(pool);
}

/**
 * Freezes the cgroup below the one that the server freezes, so neither can undo the other. A process of its own does it,
 * and thaws when its input closes: however this one dies, the machine runs on.
 */
async function holdStill(home: Home, machineId: string): Promise<AsyncDisposable | undefined> {
  const layout = await findCgroupLayout();
  const path = join(bootPaths(home, machineId).cgroup, "guest");
  const cgroup = cgroupAt(layout, path);
  if (!(await cgroup.populated())) return undefined;
  const script = 'trap "" TERM HUP INT PIPE; echo 1 >"$1"; echo; read -r _; echo 0 >"$1"';
  const holder = spawn("sh", ["-c", script, "sh", join(layout.unified, path, "cgroup.freeze")], {
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const exited = once(holder, "exit");
  await using held = new AsyncDisposableStack();
  held.defer(async () => {
    holder.stdin.destroy();
    await exited;
  });
  await Promise.race([once(holder.stdout, "data"), exited]);
  const still = async (): Promise<boolean> => (await cgroup.frozen()) || !(await cgroup.populated());
  if (await eventually(still, FREEZE_DEADLINE_MS)) return held.move();
  throw new BerthError("deadline_exceeded", `machine ${machineId} cannot be paused for its back-up`, {
    hint: "try again, or restart the machine",
  });
}

export interface Pins extends AsyncDisposable {
  /** Where the copy of a path in the pool is. */
  pathOf(path: string): string;
  /** For what never changes. */
  pin(path: string): Promise<void>;
  /** Consistent at one instant, for the machines that write to it. Returns a stamp that stays the same for as long as the disk does. */
  pinDisk(path: string, ...machineIds: string[]): Promise<string>;
}

export async function openPins(home: Home, pool: Pool): Promise<Pins> {
  await using held = new AsyncDisposableStack();
  held.use(await lockFile(lockOf(pool)));
  await clear(pool);
  held.defer(() => clear(pool));
  await mkdir(directoryOf(pool));
  const pathOf = (path: string): string => join(directoryOf(pool), basename(path));
  const pin = (path: string) => snapshotSubvolume(join(pool.root, path), pathOf(path), { readOnly: true });

  async function pinDisk(path: string, ...machineIds: string[]): Promise<string> {
    if (machineIds.some((machineId) => existsSync(bootPaths(home, machineId).directory))) {
      // A throwaway snapshot flushes this disk, so that the machine stands still only for what it writes in between.
      await pin(path);
      await removeSubvolume(pool, pathOf(path));
    }
    {
      await using still = new AsyncDisposableStack();
      for (const machineId of machineIds) {
        still.use(await freezeVmDisk(home, machineId));
        still.use(await holdStill(home, machineId));
      }
      await pin(path);
    }
    // The UUID of the disk, and the transaction that last changed it.
    const info = await request(pathOf(path), "subvolumeInfo", struct(504));
    return `${info.toString("hex", 312, 328)}:${info.readBigUInt64LE(344)}`;
  }

  const owned = held.move();
  return { pathOf, pin, pinDisk, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}
