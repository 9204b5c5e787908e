// Changes under a path, from inotify. A slow reader fills the kernel's queue, not the agent's memory.

import { readdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FileEvent } from "../../contract/api/files.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Channel } from "../../contract/guest/channel.ts";
import { ignoring, MISSING } from "../failures.ts";
import { Descriptor } from "../linux/descriptor.ts";
import { cString, ERRNO, errno, libc, O_CLOEXEC, systemError } from "../linux/libc.ts";
import { mannerOf } from "./details.ts";

const IN = {
  changed: 0x2 | 0x4,
  created: 0x100 | 0x80,
  removed: 0x200 | 0x40,
  selfGone: 0x400 | 0x800,
  overflow: 0x4000,
  ignored: 0x8000,
  dontFollow: 0x2000000,
  excludeUnlinked: 0x4000000,
  directory: 0x40000000,
};
const WANTED = IN.changed | IN.created | IN.removed | IN.selfGone | IN.excludeUnlinked;
/** The drafts of atomic writes: unnamed, which the kernel reports as `#INODE`, and then briefly named. */
const DRAFT = /^(\.berth-[0-9a-f-]{36}|#\d+)$/;

function* parse(bytes: Buffer): Generator<{ watch: number; mask: number; name: string }> {
  for (let at = 0; at < bytes.length; ) {
    const end = at + 16 + bytes.readUInt32LE(at + 12);
    const name = bytes.toString("utf8", at + 16, end).replaceAll("\0", "");
    yield { watch: bytes.readInt32LE(at), mask: bytes.readUInt32LE(at + 4), name };
    at = end;
  }
}

function failure(cause: number): Error {
  if (cause !== ERRNO.ENOSPC && cause !== ERRNO.EMFILE) return systemError(cause, "watch");
  const hint = "Watch a smaller tree, or end other watches.";
  return new BerthError("too_large", "the machine is at the kernel's limit on watched directories", { hint });
}

/** Returns when the watched directory is gone. */
export async function watch(
  path: string,
  { recursive, exact }: { recursive: boolean; exact?: boolean },
  channel: Channel,
): Promise<void> {
  // A file is watched through its directory, or the watch would end when an editor replaces it.
  const only = (await stat(path)).isDirectory() ? undefined : basename(path);
  const root = only === undefined ? path : dirname(path);
  const deep = recursive && only === undefined;
  const fd = libc.inotify_init1(O_CLOEXEC);
  if (fd < 0) throw failure(errno());
  using inotify = new Descriptor(fd);
  channel.onClose(() => inotify.close());
  const directories = new Map<number, string>();
  const send = (type: FileEvent["type"], at: string, mask = 0) =>
    channel.send({ type, path: at, how: exact ? mannerOf(mask) : undefined });

  /** What is in a new directory may have come before its watch did, so with `announce` it is reported. */
  async function add(directory: string, announce: boolean): Promise<void> {
    const id = libc.inotify_add_watch(
      inotify.fd,
      cString(directory),
      WANTED | (directory === root ? 0 : IN.dontFollow),
    );
    if (id < 0) {
      const cause = errno();
      if (directory !== root && [ERRNO.ENOENT, ERRNO.EACCES, ERRNO.ENAMETOOLONG].includes(cause)) return;
      throw failure(cause);
    }
    directories.set(id, directory);
    if (!deep) return;
    for (const entry of (await readdir(directory, { withFileTypes: true }).catch(ignoring([...MISSING, "EACCES"]))) ??
      []) {
      if (announce && !DRAFT.test(entry.name)) await send("created", join(directory, entry.name));
      if (entry.isDirectory()) await add(join(directory, entry.name), announce);
    }
  }

  function drop(directory: string): void {
    for (const [id, watched] of directories) {
      if (watched !== directory && !watched.startsWith(`${directory}/`)) continue;
      libc.inotify_rm_watch(inotify.fd, id);
      directories.delete(id);
    }
  }

  await add(root, false);
  await send("ready", path);
  for await (const batch of inotify) {
    for (const { watch: id, mask, name } of parse(batch)) {
      const directory = directories.get(id);
      if (mask & IN.overflow) {
        await add(root, false);
        await send("overflow", path);
      } else if (mask & (IN.selfGone | IN.ignored)) {
        if (directory === root) return await send("removed", path);
        if (mask & IN.ignored) directories.delete(id);
      } else if (directory !== undefined && name !== "" && name === (only ?? name) && !DRAFT.test(name)) {
        const at = join(directory, name);
        await send(mask & IN.created ? "created" : mask & IN.removed ? "removed" : "changed", at, mask);
        if (!deep || !(mask & IN.directory)) continue;
        if (mask & IN.created) await add(at, true);
        else if (mask & IN.removed) drop(at);
      }
    }
  }
}
