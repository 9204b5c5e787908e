// The files of a home. Whatever is not named here is in a back-up, so that a new key is never forgotten.
import { createReadStream, createWriteStream } from "node:fs";
import { chmod, lstat, lutimes, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { KiB } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { toolsOfSavedState } from "../machines/saved-state.ts";
import { networkLayout } from "../network/layout.ts";
import { installationPaths } from "../runtimes/microvm/installation.ts";
import type { Chunks } from "./chunks.ts";
import type { FileEntry } from "./manifest.ts";

/** The database and the logs change in place or at their end, so pieces of one size serve. */
const CHUNK_BYTES = 128 * KiB;

/** Saved memory loads only beside the very tools that it was saved with. */
async function spareTools(home: Home, poolRoot: string): Promise<string[]> {
  const needed = await toolsOfSavedState(poolRoot);
  if (needed.size === 0) return [home.guestTools];
  return (await readdir(home.guestTools)).flatMap((name) => (needed.has(name) ? [] : join(home.guestTools, name)));
}

/** What is stored another way, is made again by itself, or describes this host alone. */
export async function leftOut(home: Home, poolRoot: string): Promise<string[]> {
  const named = ["pool.lock", "image-build", "image-build.log", "programs", "berth-home", "made-command-link"];
  return [
    ...["", "-wal", "-shm", ".before-upgrade", ".moving"].map((suffix) => home.database + suffix),
    // It holds a password, and would lead a restored home to the live database.
    home.databaseUrl,
    home.poolFile,
    home.poolMount,
    home.fileLists,
    ...(await spareTools(home, poolRoot)),
    home.pidFile,
    home.serverLog,
    networkLayout(home).log,
    home.ballast,
    installationPaths(home).root,
    ...[...named, "lost+found"].map((name) => join(home.root, name)),
  ];
}

/** `source` is stored as `path`. Undefined if it is gone, or is a socket or the like. */
export async function describeFile(source: string, path: string): Promise<FileEntry | undefined> {
  const stats = await unless("ENOENT", lstat(source));
  if (!stats) return undefined;
  const stamp = `${stats.ino}:${stats.size}:${stats.ctimeMs}`;
  const common = { path, mode: stats.mode & 0o777, modifiedAt: stats.mtimeMs, stamp, chunks: [] };
  if (stats.isSymbolicLink()) return { ...common, type: "link", target: await readlink(source) };
  if (stats.isDirectory()) return { ...common, type: "directory" };
  return stats.isFile() ? { ...common, type: "file" } : undefined;
}

/** Each directory comes before what is in it. */
export async function* walkHome(home: Home, except: Set<string>, directory = home.root): AsyncGenerator<FileEntry> {
  for (const name of ((await unless("ENOENT", readdir(directory))) ?? []).sort()) {
    const source = join(directory, name);
    const entry = except.has(source) ? undefined : await describeFile(source, relative(home.root, source));
    if (entry) yield entry;
    if (entry?.type === "directory") yield* walkHome(home, except, source);
  }
}

export const readInChunks = (source: string): AsyncIterable<Buffer> =>
  createReadStream(source, { highWaterMark: CHUNK_BYTES });

export async function restoreFiles(home: Home, entries: FileEntry[], chunks: Chunks): Promise<void> {
  // Links come last, so that nothing is written through one.
  for (const entry of entries.toSorted((a, b) => Number(a.type === "link") - Number(b.type === "link"))) {
    const path = join(home.root, entry.path);
    if (entry.type === "link") await symlink(entry.target ?? "", path);
    else if (entry.type === "directory") await mkdir(path, { mode: 0o700 });
    else await pipeline(chunks.read(entry.chunks), createWriteStream(path, { flags: "wx", mode: 0o600 }));
    if (entry.type !== "link") await chmod(path, entry.mode);
  }
  for (const { path, modifiedAt } of entries) await lutimes(join(home.root, path), new Date(), modifiedAt / 1000);
}
