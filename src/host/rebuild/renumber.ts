import { attributesOf, holdDirectory, isWhiteout, look, namesIn } from "../diff/walker/files.ts";
import type { Renumbering } from "./accounts.ts";
import { setOwner } from "./inodes.ts";

const [ACL_USER, ACL_GROUP] = [2, 8];

/** After a version, an ACL is entries of a 16-bit tag, 16 bits of rights and a 32-bit id. */
function renumberAcl(acl: Buffer, { uids, gids }: Renumbering): boolean {
  let changed = false;
  for (let at = 4; at + 8 <= acl.length; at += 8) {
    const ids = { [ACL_USER]: uids, [ACL_GROUP]: gids }[acl.readUInt16LE(at)];
    const id = ids?.get(acl.readUInt32LE(at + 4));
    if (id !== undefined) acl.writeUInt32LE(id, at + 4);
    changed ||= id !== undefined;
  }
  return changed;
}

/** Gives each entry at or under `at` its owner's new ids. `done` holds the files with several names that were met. */
export function renumber(at: string, ids: Renumbering, done: Set<bigint>): void {
  const stats = look(at);
  if (!stats || isWhiteout(stats) || done.has(stats.ino)) return;
  if (stats.nlink > 1n && !stats.isDirectory()) done.add(stats.ino);

  const [uid, gid] = [Number(stats.uid), Number(stats.gid)];
  const attributes = attributesOf(at);
  const acls = attributes.filter(([name, value]) => name.startsWith("system.posix_acl") && renumberAcl(value, ids));
  if (ids.uids.has(uid) || ids.gids.has(gid) || acls.length > 0)
    setOwner(at, { uid: ids.uids.get(uid) ?? uid, gid: ids.gids.get(gid) ?? gid }, stats, attributes);

  if (!stats.isDirectory()) return;
  using directory = holdDirectory(at);
  for (const name of namesIn(directory.path)) renumber(`${directory.path}/${name}`, ids, done);
}
