import { randomBytes } from "node:crypto";
import { mkdir, readdir, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import { deleteSubvolume, flush, SUBVOLUME_INODE, snapshotSubvolume } from "../storage/btrfs.ts";
import { removeSubvolume } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import type { Chunks } from "./chunks.ts";
import type { VolumeEntry } from "./manifest.ts";
import { receive } from "./send-stream.ts";

/** Brings images, snapshots and disks into an empty pool, sharing data and counting against limits as they did. */
export async function restoreVolumes(options: {
  pool: Pool;
  volumes: VolumeEntry[];
  chunks: Chunks;
  onVolume(volume: VolumeEntry): void;
}): Promise<void> {
  const { pool, volumes, chunks } = options;
  // What is received is read-only, so a disk is a copy of it.
  const arrival = (volume: VolumeEntry): string =>
    join(pool.root, isDisk(volume) ? join("scratch", basename(volume.path)) : volume.path);
  const uuids = new Map<string | undefined, Buffer>();
  for (const volume of volumes) {
    options.onVolume(volume);
    const own = randomBytes(16);
    await receive(dirname(arrival(volume)), volume, chunks, { own, parent: uuids.get(volume.parent) ?? own });
    uuids.set(volume.path, own);
  }
  // Data is charged once it is on disk, to the subvolume that received it.
  await flush(pool.root);

  const withDisks = new Set(volumes.filter(isDisk).map((volume) => volume.machineId));
  for (const volume of volumes) {
    const [received, place] = [arrival(volume), join(pool.root, volume.path)];
    const group = volume.machineId ? await pool.quotas.groupFor(volume.machineId) : undefined;
    if (volume.machineId) await pool.quotas.charge(received, volume.machineId);
    if (volume.machineId && !withDisks.has(volume.machineId)) await pool.quotas.retireMachine(volume.machineId);
    if (isDisk(volume)) {
      await mkdir(dirname(place), { recursive: true });
      await snapshotSubvolume(received, place, { group });
      await removeSubvolume(pool, received);
    }
  }
}

const isDisk = (volume: VolumeEntry): boolean => /^(disks|volumes)\//.test(volume.path);

/** Removes all that a restore made in a pool's directory, however far it had got. */
export async function emptyPoolDirectory(directory: string): Promise<void> {
  for (const area of (await unless("ENOENT", readdir(directory, { withFileTypes: true }))) ?? []) {
    if (area.name === "lost+found") continue;
    for (const name of area.isDirectory() ? await readdir(join(directory, area.name)) : []) {
      const path = join(directory, area.name, name);
      if ((await stat(path)).ino === SUBVOLUME_INODE) await deleteSubvolume(path);
    }
    await rm(join(directory, area.name), { recursive: true });
  }
}
