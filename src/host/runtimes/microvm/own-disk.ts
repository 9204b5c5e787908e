// A machine's disk on this tier: one file in its subvolume, with an ext4 that holds the usual directories.
import { execFile } from "node:child_process";
import { constants, type FileHandle, mkdir, open, readdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { GiB, MiB } from "../../../contract/units.ts";
import { run } from "../../../lib/programs.ts";
import { unless } from "../../../lib/system-errors.ts";
import { mapLimited } from "../../../lib/turns.ts";
import { OPAQUE } from "../../diff/view.ts";
import { bindAsync } from "../../linux/libc.ts";
import { snapshotSubvolume } from "../../storage/btrfs.ts";
import { DISK_LAYOUT, OFF_OVERLAY, VM_DISK } from "../../storage/disk-layout.ts";
import { removeSubvolume } from "../../storage/disks.ts";
import { markInPlace } from "../../storage/in-place.ts";
import type { Pool } from "../../storage/pool.ts";
import { formatWritable } from "./format.ts";

const removeAttribute = bindAsync("int lremovexattr(const uint8_t *path, str name)");
const setAttribute = bindAsync("int lsetxattr(const uint8_t *path, str name, str value, size_t size, int flags)");
const execute = promisify(execFile);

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

/** Docker marks a directory that hides those below it by one name in a user namespace, and by another outside. */
async function adoptDockerLayers(subvolume: string): Promise<void> {
  const roots = OFF_OVERLAY.map(({ directory }) => join(subvolume, directory));
  const { stdout } = await execute("find", [...roots, "-type", "d", "-print0"], {
    encoding: "latin1",
    maxBuffer: GiB / 4,
  });
  await mapLimited(stdout.split("\0").slice(0, -1), 4, async (directory) => {
    const path = Buffer.from(`${directory}\0`, "latin1");
    const marked = await unless(
      ["ENODATA", "ENAMETOOLONG"],
      removeAttribute("reading a mark", path, "user.overlay.opaque"),
    );
    if (marked !== undefined) await setAttribute("marking a directory", path, OPAQUE, "y", 1, 0);
  });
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
  await snapshotSubvolume(subvolume, content);
  try {
    await adoptDockerLayers(content);
    await mkdir(dirname(path), { mode: 0o700 });
    await writeFile(`${path}.new`, "", { flag: "wx", mode: 0o600 });
    await markInPlace(`${path}.new`);
    await formatWritable(`${path}.new`, content, diskSizeFor(limit));
    await rename(`${path}.new`, path);
  } finally {
    await removeSubvolume(pool, content);
  }
  await emptyDirectories(subvolume);
  return await openDiskFile(path, constants.O_RDWR);
}

export async function emptyDirectories(subvolume: string): Promise<void> {
  for (const name of [...Object.values(DISK_LAYOUT), ...OFF_OVERLAY.map(({ directory }) => directory)]) {
    const directory = join(subvolume, name);
    if ((await readdir(directory)).length > 0) await run("find", [directory, "-mindepth", "1", "-delete"]);
  }
}
