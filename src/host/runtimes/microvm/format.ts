// Makes ext4 file systems in files. Nothing here reads one that a guest has had.
import { chmod, type FileHandle, open } from "node:fs/promises";
import { MiB } from "../../../contract/units.ts";
import { run } from "../../../lib/programs.ts";

export const BLOCK = 4096;
/** In full, so that a disk is the same whatever the host's defaults. With meta_bg it can grow to any size. */
const FEATURES = `none,ext_attr,dir_index,filetype,extent,64bit,flex_bg,meta_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum`;

async function format(file: string, bytes: number, options: string[], signal?: AbortSignal): Promise<void> {
  await using handle = await open(file, "a", 0o600);
  await handle.truncate(0);
  await handle.truncate(Math.ceil(bytes / MiB) * MiB);
  const common = ["-q", "-F", "-t", "ext4", "-b", String(BLOCK), "-I", "256", "-m", "0"];
  await run("mke2fs", [...common, "-E", "lazy_itable_init=1,lazy_journal_init=1", ...options, file], { signal });
  await handle.sync();
}

/** More than a tree needs as a file system. The file is sparse, so the excess costs nothing. */
async function roomFor(directory: string): Promise<{ bytes: number; inodes: number }> {
  const count = async (...flags: string[]) => Number.parseInt(await run("du", ["-sx", ...flags, directory]), 10);
  const [bytes, inodes] = await Promise.all([count("--block-size=1"), count("--inodes")]);
  return { bytes: bytes * 1.1 + inodes * 2 * BLOCK + 32 * MiB, inodes: inodes + 64 };
}

/** A disk with a copy of `directory`, which anyone who is handed it may read. */
export async function formatReadOnly(file: string, directory: string, signal?: AbortSignal): Promise<void> {
  const { bytes, inodes } = await roomFor(directory);
  // With room to spare, as a pool that compresses makes files look smaller than they are.
  await format(file, 4 * bytes, ["-O", FEATURES, "-N", String(inodes), "-d", directory], signal);
  await run("debugfs", ["-w", "-R", "rmdir lost+found", file]);
  await chmod(file, 0o444);
}

/** A machine's own disk, of at least `bytes`, that starts as a copy of `directory`. */
export async function formatWritable(file: string, directory: string, bytes: number): Promise<void> {
  const options = ["-O", `${FEATURES},has_journal`, "-i", String(2 * BLOCK), "-d", directory];
  await format(file, Math.max(bytes, (await roomFor(directory)).bytes), options);
}

/** Each making gives another. A saved guest remembers where things are on its disks, so it needs the very same. */
export async function uuidOf(disk: FileHandle): Promise<string> {
  return (await disk.read(Buffer.alloc(16), 0, 16, 1024 + 0x68)).buffer.toString("hex");
}
