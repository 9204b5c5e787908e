// Describing, listing, making, moving and removing.
import type { Stats } from "node:fs";
import { chmod, chown, lstat, mkdir, readdir, readlink, rename, rm, rmdir, stat, unlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FileInfo, FileType } from "../../contract/api/files.ts";
import type { Page } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { MAX_PAYLOAD_BYTES } from "../../contract/guest/frames.ts";
import { BUSYBOX } from "../../contract/guest/layout.ts";
import { causeOf, codeOf, ignoring, MISSING } from "../failures.ts";
import { ERRNO, systemError } from "../linux/libc.ts";
import { startTool } from "../tools.ts";
import { findUser, type User } from "../users.ts";
import { failureOf } from "./busybox.ts";

/** The last instant that RFC 3339 can write. A file's time can be set to anything. */
const LATEST_MS = Date.UTC(9999, 11, 31);

export function typeOf(stats: Stats): FileType {
  return stats.isFile() ? "file" : stats.isDirectory() ? "directory" : stats.isSymbolicLink() ? "symlink" : "other";
}

/** A path is given as bytes where its name may not be UTF-8. */
export async function describe(path: string | Buffer, follow = false): Promise<FileInfo> {
  const stats = await (follow ? stat(path) : lstat(path));
  return {
    path: path.toString(),
    name: basename(path.toString()),
    type: typeOf(stats),
    size: Math.min(stats.size, Number.MAX_SAFE_INTEGER),
    mode: stats.mode & 0o7777,
    uid: stats.uid,
    gid: stats.gid,
    modifiedAt: new Date(Math.min(Math.max(stats.mtimeMs, 0), LATEST_MS)).toISOString(),
    target: stats.isSymbolicLink() ? await readlink(path) : null,
  };
}

/** In the order of the names' bytes. A page of very long names is cut short, to fit in a message. */
export async function list(path: string, cursor: string | undefined, limit: number): Promise<Page<FileInfo>> {
  const after = Buffer.from(cursor ?? "", "base64url").toString("latin1");
  const all = (await readdir(path, "buffer")).map((name) => Buffer.from(name).toString("latin1"));
  const names = all.filter((name) => name > after).sort();
  const prefix = Buffer.from(join(path, "/"));
  const described = await Promise.all(
    names
      .slice(0, limit)
      .map((name) => describe(Buffer.concat([prefix, Buffer.from(name, "latin1")])).catch(ignoring(MISSING))),
  );
  let room = MAX_PAYLOAD_BYTES.message - 1024;
  const page = described.filter((item) => (room -= Buffer.byteLength(JSON.stringify(item ?? null)) + 1) > 0);
  const last = page.length < names.length ? names[page.length - 1] : undefined;
  return {
    items: page.filter((item) => item !== undefined),
    nextCursor: last === undefined ? null : Buffer.from(last, "latin1").toString("base64url"),
  };
}

/** Makes a directory and its parents for `owner`. Returns those that it made, deepest first. */
export async function makeDirectories(path: string, owner: User): Promise<string[]> {
  const existing = await stat(path).catch(ignoring(["ENOENT"]));
  if (existing?.isDirectory()) return [];
  if (existing) throw systemError(ERRNO.ENOTDIR, "mkdir");
  const parents = await makeDirectories(dirname(path), owner);
  try {
    await mkdir(path);
  } catch (error) {
    // Another call made it first.
    if (codeOf(error) === "EEXIST" && (await stat(path)).isDirectory()) return parents;
    throw error;
  }
  await chown(path, owner.uid, owner.gid);
  return [path, ...parents];
}

/** Takes back what `makeDirectories` made, unless something has been put there since. */
export async function removeIfEmpty(directories: string[]): Promise<void> {
  for (const path of directories) await rmdir(path).catch(ignoring([...MISSING, "ENOTEMPTY"]));
}

export async function makeDirectory(path: string, mode: number | undefined, owner: User): Promise<FileInfo> {
  if ((await stat(path).catch(ignoring(["ENOENT"])))?.isDirectory() === false) throw systemError(ERRNO.EEXIST, "mkdir");
  const made = await makeDirectories(path, owner);
  if (mode !== undefined && made[0] === path) await chmod(path, mode);
  return await describe(path, true);
}

export async function move(from: string, to: string, owner: User): Promise<FileInfo> {
  await lstat(from);
  const made = await makeDirectories(dirname(to), owner);
  try {
    await rename(from, to).catch(async (error: unknown) => {
      if (codeOf(error) !== "EXDEV") throw error;
      await using copy = startTool([BUSYBOX, "mv", "-fT", "--", from, to], { cwd: "/", user: findUser() });
      const failure = await failureOf(copy, `cannot move ${JSON.stringify(from)}`);
      if (failure) throw failure;
    });
  } catch (error) {
    await removeIfEmpty(made);
    if (!["EISDIR", "ENOTDIR", "ENOTEMPTY"].includes(codeOf(error) ?? "")) throw error;
    throw new BerthError(
      "conflict",
      `cannot move ${JSON.stringify(from)} onto ${JSON.stringify(to)}: ${causeOf(error)}`,
      {
        hint: "Give the whole new path, name included, or remove what is there first.",
        field: "to",
      },
    );
  }
  return await describe(to);
}

export async function remove(path: string, recursive: boolean): Promise<void> {
  if (path === "/") {
    throw new BerthError("invalid_argument", "the root directory cannot be removed", {
      hint: "Delete the machine instead.",
      field: "path",
    });
  }
  if (!(await lstat(path)).isDirectory()) await unlink(path);
  else if (recursive) await rm(path, { recursive: true });
  else await rmdir(path);
}
