import { type FileHandle, mkdir, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { bytesOnDisk } from "../../lib/bytes-on-disk.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import type { Images } from "../images/store.ts";
import type { HostObserver } from "../interface/observer.ts";
import { request, struct } from "../storage/btrfs.ts";
import { DISK_LAYOUT } from "../storage/disk-layout.ts";
import { diskPath, snapshotPath } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import type { Programs } from "./programs.ts";
import { createSurveyor } from "./surveyor.ts";

/** `version` is the last transaction that changed it, as of the last commit. */
async function identify(subvolume: string): Promise<Record<"uuid" | "parentUuid" | "version", string> | undefined> {
  const info = await unless("ENOENT", request(subvolume, "subvolumeInfo", struct(504)));
  if (!info) return undefined;
  const hex = (at: number, length: number): string => info.toString("hex", at, at + length);
  return { uuid: hex(296, 16), parentUuid: hex(312, 16), version: hex(344, 8) };
}

/** btrfs keeps a deleted subvolume whole for as long as a directory in it is open. */
interface Opened {
  upper: FileHandle;
  uuid: string;
  parentUuid: string;
}

async function openDisk(path: string): Promise<Opened | undefined> {
  const identity = await identify(path);
  const upper = identity && (await unless("ENOENT", open(join(path, DISK_LAYOUT.upper))));
  return identity && upper && { ...identity, upper };
}

export async function openObserver(options: {
  home: Home;
  pool: Pool;
  images: Images;
  programs: Programs;
  walker: string;
}): Promise<HostObserver> {
  const { pool, images, programs } = options;
  const directory = options.home.fileLists;
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const surveyor = createSurveyor(options.walker);
  const retained = new Map<string, { users: number; disk: Promise<Opened | undefined> }>();

  function retain(diskId: string): Promise<Opened | undefined> {
    const entry = retained.get(diskId) ?? { users: 0, disk: openDisk(diskPath(pool, diskId)) };
    retained.set(diskId, entry);
    entry.users++;
    return entry.disk;
  }

  async function release(diskId: string): Promise<void> {
    const entry = retained.get(diskId);
    if (!entry || --entry.users > 0) return;
    retained.delete(diskId);
    const [opened] = await Promise.allSettled([entry.disk]);
    if (opened.status === "fulfilled") await opened.value?.upper.close();
  }

  return {
    reporting: () => programs.reporting(),
    takePrograms: (machineId) => programs.takePrograms(machineId),
    diskVersion: async (diskId) => (await identify(diskPath(pool, diskId)))?.version,
    async retain(diskId) {
      await retain(diskId);
    },
    release,
    async survey({ diskId, imageDigest, snapshotId, mark, since }) {
      await using _retained = { [Symbol.asyncDispose]: () => release(diskId) };
      const disk = await retain(diskId);
      if (!disk) return undefined;
      const source = mark === 0 && snapshotId ? snapshotPath(pool, snapshotId) : null;
      const isCopy = source && (await identify(source))?.uuid === disk.parentUuid;
      return await surveyor({
        upper: `/proc/${process.pid}/fd/${disk.upper.fd}/.`,
        image: images.rootOf(imageDigest),
        origin: isCopy ? join(source, DISK_LAYOUT.upper) : null,
        lists: join(directory, diskId),
        uuid: disk.uuid,
        mark,
        since,
      });
    },
    surveyed: async () => [...new Set((await readdir(directory)).map((name) => name.replace(/\..*/, "")))],
    bytes: () => bytesOnDisk(directory),
    async forget(diskId) {
      await Promise.all(["0", "1", "new"].map((end) => rm(join(directory, `${diskId}.${end}`), { force: true })));
    },
  };
}
