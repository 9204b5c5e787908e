// The default pool: btrfs in a sparse file.
import { access, constants, open, realpath, rename, stat, truncate } from "node:fs/promises";
import { MiB } from "../../contract/units.ts";
import { run } from "../../lib/programs.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { listMounts, mount } from "../linux/mounts.ts";

/** Left unallocated, since btrfs needs new metadata even to delete. */
const METADATA_ROOM = 256 * MiB;

export async function formatLoopFile(file: string, size: number): Promise<void> {
  const draft = `${file}.new`;
  {
    await using handle = await open(draft, "w", 0o600);
    await handle.truncate(size);
  }
  await run("mkfs.btrfs", ["--quiet", "--force", "--label", "berth", "--metadata", "single", "--nodiscard", draft]);
  await rename(draft, file);
}

/** The device that is mounted on `target`, if any. */
export async function deviceAt(target: string): Promise<string | undefined> {
  const path = await unless("ENOENT", realpath(target));
  return (await listMounts()).findLast((entry) => entry.target === path && entry.type === "btrfs")?.source;
}

export async function mountLoopFile(file: string, target: string): Promise<string> {
  // Two devices on one file would be two file systems writing over each other, hence --nooverlap.
  const device = (await run("losetup", ["--find", "--show", "--nooverlap", file])).trim();
  try {
    // Spares a second copy of every page in the host's cache. Some file systems, such as older ZFS, cannot.
    await run("losetup", ["--direct-io=on", device]).catch(() => run("losetup", ["--direct-io=off", device]));
    await mount({ type: "btrfs", source: device, target, data: "discard=async" });
    return device;
  } finally {
    // A device in use is only marked, and then goes away by itself with the last unmount.
    await run("losetup", ["--detach", device]);
  }
}

export async function growLoopFile(options: {
  file: string;
  device: string;
  target: string;
  size: number;
}): Promise<void> {
  const { file, device, target, size } = options;
  if (size > (await stat(file)).size) await truncate(file, size);
  await run("losetup", ["--set-capacity", device]);
  await run("btrfs", ["filesystem", "resize", String(size), target]);
}

/** Shrinks the file system towards `size`, as far as its data allows. The sparse file keeps its length. */
export async function shrinkFileSystem(target: string, sizes: { from: number; to: number }): Promise<void> {
  const least = Number.parseInt(await run("btrfs", ["inspect-internal", "min-dev-size", target]), 10);
  const size = Math.max(sizes.to, least + METADATA_ROOM);
  if (size < sizes.from - METADATA_ROOM) await run("btrfs", ["filesystem", "resize", String(size), target]);
}

/** Whether the kernel has given up writing to the file system that holds `path`. */
export function isReadOnly(path: string): Promise<boolean> {
  return access(path, constants.W_OK).then(
    () => false,
    (error: unknown) => isErrno(error, "EROFS"),
  );
}
