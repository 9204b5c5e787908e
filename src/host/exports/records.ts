// The records of a packed tree, and the rules that they must keep. docs/export.md describes the format.
//
// A record holds one name and never a path. Its place comes from the directories that were entered before it, so there
// is no way to write down a place outside the tree.
import { dirname } from "node:path";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { MiB } from "../../contract/units.ts";
import { isName, isRedirect, OPAQUE, REDIRECT } from "../diff/view.ts";
import type { Packable } from "../diff/walker/jobs.ts";
import { RANGE_SIZE } from "../linux/id-ranges.ts";
import { DISK_LAYOUT, OFF_OVERLAY, VM_DISK } from "../storage/disk-layout.ts";

export const MAX_RECORD_BYTES = 4 * MiB;

const Bytes = z.string().refine((text) => !/[\u0100-\uffff]/.test(text) && !text.includes("\0"));
const Name = Bytes.refine(isName);
const Id = z.int().min(0).lt(RANGE_SIZE);

const Inode = z.strictObject({
  name: Name,
  mode: z.int().min(0).max(0o7777),
  uid: Id,
  gid: Id,
  /** Seconds and nanoseconds. */
  mtime: z.tuple([z.int(), z.int().min(0).lt(1e9)]),
  attributes: z.array(z.tuple([Bytes.min(1).max(255), z.base64()])),
  /** Later `link` records may refer to it, by how many such came before it. */
  linked: z.literal(true).optional(),
});

export const TreeRecord = z.discriminatedUnion("type", [
  Inode.extend({ type: z.literal("directory") }),
  Inode.extend({ type: z.literal("file"), size: z.int().min(0) }),
  Inode.extend({ type: z.literal("symlink"), target: Bytes.min(1).max(4095) }),
  Inode.extend({ type: z.literal(["fifo", "socket", "whiteout", "device"]) }),
  z.strictObject({ type: z.literal("link"), name: Name, to: z.int().min(0) }),
  z.strictObject({ type: z.literal("end") }),
]);
export type TreeRecord = z.output<typeof TreeRecord>;
export type InodeRecord = Exclude<TreeRecord, { type: "link" | "end" }>;

/**
 * Debian's tools put these character devices in an image's /dev, and so into its digest. A record gives only the name.
 * They can never be opened: an image is mounted `nodev`, under a /dev of the machine's own.
 */
const STANDARD_DEVICES = new Map(
  Object.entries({
    null: 0x103,
    zero: 0x105,
    full: 0x107,
    random: 0x108,
    urandom: 0x109,
    tty: 0x500,
    console: 0x501,
    ptmx: 0x502,
  }),
);

/** The number of the device that may be at this path, which starts with its root's name. */
export function deviceAt(path: string): number | undefined {
  return path.startsWith("image/dev/") ? STANDARD_DEVICES.get(path.slice("image/dev/".length)) : undefined;
}

export interface Root {
  name: string;
  path: string;
  layer: "image" | "upper" | "direct";
}

export function rootsOf({ kind, directory }: Packable): Root[] {
  if (kind === "image") return [{ name: "image", path: directory, layer: "image" }];
  const root = (name: string, layer: Root["layer"]): Root => ({ name, path: `${directory}/${name}`, layer });
  return [root(DISK_LAYOUT.upper, "upper"), ...OFF_OVERLAY.map((entry) => root(entry.directory, "direct"))];
}

/** What only some disks have, which goes ahead of the other roots: saved memory, and a microVM's disk as the one file that it is. */
export function optionalRootsOf({ kind, directory, whole }: Packable): Root[] {
  const names = kind === "disk" ? [...(whole ? ["live"] : []), dirname(VM_DISK)] : [];
  return names.map((name) => ({ name, path: `${directory}/${name}`, layer: "direct" }));
}

const ACL_USER = 2;
const ACL_GROUP = 8;

function aclStaysInRange(value: Buffer): boolean {
  if (value.length % 8 !== 4) return false;
  for (let at = 4; at < value.length; at += 8) {
    if ([ACL_USER, ACL_GROUP].includes(value.readUInt16LE(at)) && value.readUInt32LE(at + 4) >= RANGE_SIZE)
      return false;
  }
  return true;
}

/** Only what a guest could have brought about itself. The kernel acts on the overlay's attributes with root's rights. */
export function mayCarry(name: string, value: Buffer, on: { layer: Root["layer"]; directory: boolean }): boolean {
  if (name.startsWith("user.")) return true;
  if (name === "system.posix_acl_access" || name === "system.posix_acl_default") return aclStaysInRange(value);
  // The longer form ends with the id of the root that it holds for.
  if (name === "security.capability")
    return value.length === 20 || (value.length === 24 && value.readUInt32LE(20) < RANGE_SIZE);
  if (on.layer === "image" || !on.directory) return false;
  // Off the overlay it is the mark of Docker in a microVM, and only a guest's kernel acts on it.
  if (name === OPAQUE) return value.toString("latin1") === "y";
  return on.layer === "upper" && name === REDIRECT && isRedirect(value.toString("latin1"));
}

const BLOCK = 4096;
const INODE_BYTES = 512;
/** btrfs keeps a file up to this size beside its inode. */
const INLINE_BYTES = 2048;

/** About what things take in the pool. Both ends count alike, so an honest export is within what it declares. */
export const costOfRecord = (length: number): number => INODE_BYTES + length;

export function costOfRun({ start, end }: { start: number; end: number }, size: number): number {
  return size <= INLINE_BYTES ? end - start : (Math.ceil(end / BLOCK) - Math.floor(start / BLOCK)) * BLOCK;
}

export function invalidArchive(why: string, hint = "export the machine again, and copy the whole file"): BerthError {
  return new BerthError("invalid_archive", `the file cannot be imported: ${why}`, { hint });
}

export function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    // The parser's message would quote the bytes.
    throw invalidArchive("it is damaged: a part of it is not JSON");
  }
}
