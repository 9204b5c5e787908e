// A machine's disk on this tier: one file in its subvolume, with an ext4 that holds the usual directories.
import { constants, type FileHandle, mkdir, open, readdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { GiB, MiB } from "../../../contract/units.ts";
import { run } from "../../../lib/programs.ts";
import { unless } from "../../../lib/system-errors.ts";
import { bindAsync } from "../../linux/libc.ts";
import { snapshotSubvolume } from "../../storage/btrfs.ts";
import { DISK_LAYOUT, OFF_OVERLAY, VM_DISK } from "../../storage/disk-layout.ts";
import { removeSubvolume } from "../../storage/disks.ts";
import type { Pool } from "../../storage/pool.ts";
import { formatWritable } from "./format.ts";

const ioctl = bindAsync("int ioctl(int fd, ulong request, void *argument)");
const [SET_FLAGS, NO_COPY_ON_WRITE] = [0x40086602, 0x800000];

/** A larger file system would take the guest much time and memory to mount. */
const LARGEST = 4096 * GiB;

export const diskSizeFor = (limit: number): number => Math.ceil(Math.min(limit, LARGEST) / MiB) * MiB;

/** The file may have come in an import, so it is not followed, and is known to be regular. */
export async function openDiskFile(path: string, flags: number): Promise<FileHandle> {
  await using undo = new AsyncDisposableStack();
  const file = undo.use(await open(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK));
  if (!(await file.stat()).isFile()) throw new Error("its disk is not a regular file");
  undo.move();
  return file;
}

/** At the first boot, what the subvolume's directories hold moves into the file. So any tier's disk can boot here. */
export async function openOwnDisk(pool: Pool, subvolume: string, limit: number): Promise<FileHandle> {
  const path = join(subvolume, VM_DISK);
  const present = await unless("ENOENT", openDiskFile(path, constants.O_RDWR));
  if (present) return present;

  await rm(dirname(path), { recursive: true, force: true });
  // A copy, as the file must not be in the tree that it is made from.
  const content = join(pool.root, "scratch", `first-boot-${basename(subvolume)}`);
  await removeSubvolume(pool, content);
  await snapshotSubvolume(subvolume, content, { readOnly: true });
  try {
    await mkdir(dirname(path), { mode: 0o700 });
    await using draft = await open(`${path}.new`, "wx", 0o600);
    // Otherwise btrfs would copy at every write, not only the first after a snapshot, and charge for what is stale.
    await ioctl("marking a disk", draft.fd, SET_FLAGS, new Uint8Array(Int32Array.of(NO_COPY_ON_WRITE).buffer));
    await formatWritable(`${path}.new`, content, diskSizeFor(limit));
    await rename(`${path}.new`, path);
  } finally {
    await removeSubvolume(pool, content);
  }
  for (const name of [...Object.values(DISK_LAYOUT), ...OFF_OVERLAY.map(({ directory }) => directory)]) {
    const directory = join(subvolume, name);
    if ((await readdir(directory)).length > 0) await run("find", [directory, "-mindepth", "1", "-delete"]);
  }
  return await openDiskFile(path, constants.O_RDWR);
}
