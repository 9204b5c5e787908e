// Whether two entries of one type are alike. Times are not compared, so a file that was only touched is unchanged.
import { readlinkSync, readSync } from "node:fs";
import type { Entry } from "./view.ts";
import { attributesOf, holdFile, nextData, raw } from "./walker/files.ts";

const [left, right] = [Buffer.allocUnsafe(256 * 1024), Buffer.allocUnsafe(256 * 1024)];

/** The overlay's own attributes are hidden from the guest. */
function guestAttributes(entry: Entry): string {
  const visible = attributesOf(entry.at).filter(([name]) => !name.startsWith("trusted."));
  return JSON.stringify(visible.map(([name, value]) => [name, value.toString("base64")]));
}

export function sameMetadata(a: Entry, b: Entry): boolean {
  const fields = ["mode", "uid", "gid", "rdev"] as const;
  return fields.every((field) => a.stats[field] === b.stats[field]) && guestAttributes(a) === guestAttributes(b);
}

export function sameContent(a: Entry, b: Entry): boolean {
  if (a.stats.isSymbolicLink()) return readlinkSync(raw(a.at), "latin1") === readlinkSync(raw(b.at), "latin1");
  if (!a.stats.isFile()) return true;
  if (a.stats.size !== b.stats.size) return false;
  using one = holdFile(a.at);
  using other = holdFile(b.at);
  for (let at = 0; ; ) {
    // Holes that both have are skipped: a guest can make a file of any length for nothing.
    at = Math.min(nextData(one.fd, at), nextData(other.fd, at));
    if (at === Number.POSITIVE_INFINITY) return true;
    const length = readSync(one.fd, left, 0, left.length, BigInt(at));
    if (readSync(other.fd, right, 0, right.length, BigInt(at)) !== length) return false;
    if (left.compare(right, 0, length, 0, length) !== 0) return false;
    if (length === 0) return true;
    at += length;
  }
}
