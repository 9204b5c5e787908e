// Makes and alters single entries of a disk on which nothing runs. No call here follows a link at its path.
import * as fs from "node:fs";
import type { Entry } from "../diff/view.ts";
import { makeSpecialFile, removeAttribute, setAttribute, setTimespecs } from "../diff/walker/alter.ts";
import { attributesOf, raw } from "../diff/walker/files.ts";
import { timespecOf } from "../linux/timespec.ts";

export function setTimes(at: string, { atimeNs, mtimeNs }: fs.BigIntStats): void {
  setTimespecs(at, timespecOf(atimeNs), timespecOf(mtimeNs));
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
  else makeSpecialFile(at, Number(stats.mode), stats.rdev);
  // It may have inherited an ACL from its directory.
  for (const [name] of attributesOf(at)) if (name.startsWith("system.posix_acl")) removeAttribute(at, name);
  const attributes = attributesOf(source.at).filter(([name]) => !name.startsWith("trusted."));
  setOwner(at, { uid: Number(stats.uid), gid: Number(stats.gid) }, stats, attributes);
  setTimes(at, stats);
}
