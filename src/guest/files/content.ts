// Reading and replacing one file.

import { constants } from "node:fs";
import { type FileHandle, lstat, open, readlink, realpath, rename, stat, unlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { FileInfo } from "../../contract/api/files.ts";
import { bytesOf, type Channel } from "../../contract/guest/channel.ts";
import { KiB } from "../../contract/units.ts";
import { ignoring, MISSING } from "../failures.ts";
import { check, cString, ERRNO, libc, systemError } from "../linux/libc.ts";
import type { User } from "../users.ts";
import { setMetadata } from "./details.ts";
import { describe, makeDirectories, removeIfEmpty } from "./entries.ts";
import { requireRegularFile } from "./errors.ts";

const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;
const [AT_FDCWD, AT_SYMLINK_FOLLOW] = [-100, 0x400];
const MAX_LINKS = 40;

export async function readFile(
  path: string,
  range: { offset?: number; length?: number },
  channel: Channel,
): Promise<void> {
  // Checked before, as opening a device has effects, and after, as the path may have changed in between.
  requireRegularFile(path, await stat(path));
  await using file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  requireRegularFile(path, await file.stat());
  await channel.send("opened");
  const buffer = Buffer.allocUnsafeSlow(256 * KiB);
  // To the end, not to its size: the files of /proc claim to be empty.
  for (let at = range.offset ?? 0, left = range.length ?? Infinity; left > 0; ) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(left, buffer.length), at);
    if (bytesRead === 0) return;
    await channel.write(buffer.subarray(0, bytesRead));
    at += bytesRead;
    left -= bytesRead;
  }
}

/** Where a chain of links leads, whether or not anything is there. */
async function throughLinks(path: string): Promise<string> {
  for (let at = path, hops = 0; hops < MAX_LINKS; hops++) {
    if (!(await lstat(at).catch(ignoring(["ENOENT"])))?.isSymbolicLink()) return at;
    at = resolve(await realpath(dirname(at)), await readlink(at));
  }
  throw systemError(ERRNO.ELOOP, "open");
}

async function writeAll(file: FileHandle, data: Uint8Array): Promise<void> {
  for (let at = 0; at < data.length; ) at += (await file.write(data, at)).bytesWritten;
}

export async function writeFile(
  path: string,
  options: { mode?: number; metadata?: Record<string, string>; user: User; keepOwner: boolean },
  channel: Channel,
): Promise<FileInfo> {
  const target = await throughLinks(path);
  const previous = await stat(target).catch(ignoring(["ENOENT"]));
  if (previous) requireRegularFile(path, previous);
  const directory = dirname(target);
  const draft = join(directory, `.berth-${crypto.randomUUID()}`);

  await using undo = new AsyncDisposableStack();
  undo.adopt(await makeDirectories(directory, options.user), removeIfEmpty);
  undo.defer(() => unlink(draft).catch(ignoring([...MISSING, "EROFS"])));
  // With no name until it is whole, it is left behind by no crash and caught by no snapshot.
  const unnamed = await open(directory, O_TMPFILE | constants.O_WRONLY, 0o600).catch(
    ignoring(["ENOTSUP", "EOPNOTSUPP", "EISDIR"]),
  );
  await using file = unnamed ?? (await open(draft, "wx", 0o600));

  for await (const piece of bytesOf(channel)) await writeAll(file, piece);
  const { uid, gid } = previous && options.keepOwner ? previous : options.user;
  // The owner first: changing it clears the setuid bit.
  await file.chown(uid, gid);
  await file.chmod(options.mode ?? (previous ? previous.mode & 0o7777 : 0o644));
  setMetadata(file.fd, options.metadata);
  await file.sync();
  if (unnamed)
    check(
      libc.linkat(AT_FDCWD, cString(`/proc/self/fd/${file.fd}`), AT_FDCWD, cString(draft), AT_SYMLINK_FOLLOW),
      "link",
    );
  await rename(draft, target);
  undo.move();

  await using parent = await open(directory, constants.O_RDONLY | constants.O_DIRECTORY);
  await parent.sync().catch(ignoring(["EINVAL"]));
  return await describe(path, true);
}
