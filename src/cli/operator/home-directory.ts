// Set-up closes its directory to other users, and uninstall empties it. So both make sure that it is Berth's.
import { chmod, chown, type FileHandle, mkdir, readdir, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { lockFile, tryLockFile } from "../../host/linux/file-lock.ts";
import type { Home } from "../../lib/home.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { step } from "../text/steps.ts";

/** Says that the directory is a home, and is the lock that the operator's commands take. */
export const MARKER = "berth-home";

/** A directory's entries, but for the one that every ext4 file system has. None if it does not exist. */
export async function entriesOf(directory: string): Promise<string[]> {
  try {
    return ((await unless("ENOENT", readdir(directory))) ?? []).filter((name) => name !== "lost+found");
  } catch (cause) {
    if (!isErrno(cause, "ENOTDIR")) throw cause;
    throw new BerthError("invalid_argument", `${directory} is not a directory`, { hint: "name a directory", cause });
  }
}

/** `unused` may hold settings that the operator wrote ahead of the set-up. */
export async function classifyHome(home: Home): Promise<"home" | "unused" | "foreign"> {
  const entries = await entriesOf(home.root);
  // A server that was started directly makes a home without the marker.
  const has = (path: string): boolean => entries.includes(basename(path));
  const served = has(home.databaseUrl) || (has(home.database) && has("pool.lock"));
  if (entries.includes(MARKER) || served) return "home";
  return entries.every((name) => name === basename(home.config)) ? "unused" : "foreign";
}

export function notAHome(home: Home): BerthError {
  return new BerthError("conflict", `${home.root} is not a Berth home, and holds other files`, {
    hint: "set BERTH_HOME to Berth's own directory, or to a new or empty one",
  });
}

/** Makes the directory a home, unless it is somebody else's. */
export async function claimHome(home: Home): Promise<void> {
  const kind = await classifyHome(home);
  if (kind === "foreign") throw notAHome(home);
  // Another program's config.yaml fails here, before anything changes.
  if (kind === "unused") await readConfig(home);
  await mkdir(dirname(home.root), { recursive: true });
  await mkdir(home.root, { recursive: true, mode: 0o700 });
  await chown(home.root, 0, 0);
  await chmod(home.root, 0o700);
  await unless("EEXIST", writeFile(join(home.root, MARKER), "1\n", { flag: "wx", mode: 0o600 }));
}

/** One of quickstart, setup, down and uninstall at a time. The lock ends with the process. */
export async function lockHome(home: Home): Promise<FileHandle> {
  const path = join(home.root, MARKER);
  const free = await tryLockFile(path);
  if (free) return free;
  step(`Waiting for another berth command that is working on ${home.root}`);
  const lock = await lockFile(path);
  if ((await lock.stat()).nlink > 0) return lock;
  await lock.close();
  throw new BerthError("conflict", `${home.root} was uninstalled meanwhile`, { hint: "run this again" });
}
