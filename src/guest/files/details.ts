// Owners by name, and metadata in extended attributes.
import { lstat, stat } from "node:fs/promises";
import type { ChangeManner, FileDetails } from "../../contract/guest/file-details.ts";
import { FILE_METADATA } from "../../contract/guest/file-metadata.ts";
import { ignoring, MISSING } from "../failures.ts";
import { check, cString, libc } from "../linux/libc.ts";
import { table } from "../users.ts";
import { typeOf } from "./entries.ts";

const { prefix: PREFIX, bytes: MOST_BYTES } = FILE_METADATA;
const INOTIFY = { attributes: 0x4, movedFrom: 0x40, movedTo: 0x80, directory: 0x40000000 };

export function setMetadata(fd: number, metadata: Record<string, string> = {}): void {
  for (const [key, value] of Object.entries(metadata))
    check(libc.fsetxattr(fd, cString(PREFIX + key), cString(value), Buffer.byteLength(value), 0), "setxattr");
}

/** Whatever cannot be read, is not printable or does not fit is left out. */
function metadataOf(path: string, buffer: Buffer): Record<string, string> {
  const taken = (length: number): string | undefined => (length < 0 ? undefined : buffer.toString("latin1", 0, length));
  const names = taken(libc.llistxattr(cString(path), buffer, buffer.length))?.split("\0") ?? [];
  let room = MOST_BYTES;
  const entries = names.flatMap((name): [string, string][] => {
    if (!name.startsWith(PREFIX)) return [];
    const value = taken(libc.lgetxattr(cString(path), cString(name), buffer, buffer.length));
    if (value === undefined || /[^ -~]/.test(name + value)) return [];
    room -= name.length + value.length;
    return room < 0 ? [] : [[name.slice(PREFIX.length), value]];
  });
  return Object.fromEntries(entries);
}

export function detailsOf(paths: string[]): Promise<FileDetails[]> {
  const [users, groups] = [table("/etc/passwd"), table("/etc/group")];
  const nameIn = (rows: string[][], id: number | undefined): string =>
    (rows.find((row) => Number(row[2]) === id)?.[0] ?? String(id ?? "")).slice(0, 64);
  const buffer = Buffer.allocUnsafeSlow(65_536);
  return Promise.all(
    paths.map(async (path) => {
      const own = await lstat(path).catch(ignoring(MISSING));
      const end = own?.isSymbolicLink() ? await stat(path).catch(() => undefined) : own;
      return {
        owner: nameIn(users, own?.uid),
        group: nameIn(groups, own?.gid),
        leadsTo: end ? typeOf(end) : null,
        metadata: metadataOf(path, buffer),
      };
    }),
  );
}

export function mannerOf(mask: number): ChangeManner | undefined {
  if (mask & INOTIFY.attributes) return "attributes";
  if (mask & INOTIFY.movedFrom) return "movedAway";
  return mask & INOTIFY.movedTo && !(mask & INOTIFY.directory) ? "movedHere" : undefined;
}
