// Makes and alters single entries of a disk on which nothing runs. No call here follows a link at its path.
import * as fs from "node:fs";
import type { Entry } from "../diff/view.ts";
import { attributesOf, raw, terminated } from "../diff/walker/files.ts";
import { bindSync } from "../linux/libc.ts";

const lsetxattr = bindSync(
  "int lsetxattr(const uint8_t *path, const uint8_t *name, const uint8_t *value, size_t size, int flags)",
);
const lremovexattr = bindSync("int lremovexattr(const uint8_t *path, const uint8_t *name)");
const mknod = bindSync("int mknod(const uint8_t *path, uint mode, uint64_t device)");
const utimensat = bindSync("int utimensat(int directory, const uint8_t *path, const uint8_t *times, int flags)");
const [AT_FDCWD, AT_SYMLINK_NOFOLLOW] = [-100, 0x100];
const BILLION = 1_000_000_000n;

export function setAttribute(at: string, name: string, value: Buffer): void {
  lsetxattr("setting an attribute", terminated(at), terminated(name), value, value.length, 0);
}

export function removeAttribute(at: string, name: string): void {
  lremovexattr("removing an attribute", terminated(at), terminated(name));
}

export function setTimes(at: string, { atimeNs, mtimeNs }: fs.BigIntStats): void {
  const parts = [atimeNs, mtimeNs].flatMap((time) => {
    const nanoseconds = ((time % BILLION) + BILLION) % BILLION;
    return [(time - nanoseconds) / BILLION, nanoseconds];
  });
  const times = new Uint8Array(BigInt64Array.from(parts).buffer);
  utimensat("setting a time", AT_FDCWD, terminated(at), times, AT_SYMLINK_NOFOLLOW);
}

/** In this order: a change of owner clears setuid bits and capabilities. `stats` are those of its own kind of entry. */
export function setOwner(
  at: string,
  { uid, gid }: { uid: number; gid: number },
  stats: fs.BigIntStats,
  attributes: [name: string, value: Buffer][],
): void {
  fs.lchownSync(raw(at), uid, gid);
  if (!stats.isSymbolicLink()) fs.chmodSync(raw(at), Number(stats.mode & 0o7777n));
  for (const [name, value] of attributes) setAttribute(at, name, value);
}

/** A file shares its data with `source`, and a directory is left empty. */
export function copyEntry(source: Entry, at: string): void {
  const { stats } = source;
  const { COPYFILE_EXCL, COPYFILE_FICLONE } = fs.constants;
  if (stats.isFile()) fs.copyFileSync(raw(source.at), raw(at), COPYFILE_EXCL | COPYFILE_FICLONE);
  else if (stats.isDirectory()) fs.mkdirSync(raw(at));
  else if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(raw(source.at), "buffer"), raw(at));
  else mknod("making a special file", terminated(at), Number(stats.mode), stats.rdev);
  // It may have inherited an ACL from its directory.
  for (const [name] of attributesOf(at)) if (name.startsWith("system.posix_acl")) removeAttribute(at, name);
  const attributes = attributesOf(source.at).filter(([name]) => !name.startsWith("trusted."));
  setOwner(at, { uid: Number(stats.uid), gid: Number(stats.gid) }, stats, attributes);
  setTimes(at, stats);
}
