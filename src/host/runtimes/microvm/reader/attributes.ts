import type { Ext4, Inode } from "./ext4.ts";

const MAGIC = 0xea020000;
const PREFIXES: Record<number, string> = {
  1: "user.",
  2: "system.posix_acl_access",
  3: "system.posix_acl_default",
  4: "trusted.",
  6: "security.",
};
const NAMES_SOMEONE = [2, 8];

/** ext4 leaves the id out of the entries that have none. System calls do not. */
function widenAcl(stored: Buffer): Buffer {
  const parts: Uint8Array[] = [Buffer.of(2, 0, 0, 0)];
  for (let at = 4; at < stored.length; ) {
    const length = NAMES_SOMEONE.includes(stored.readUInt16LE(at)) ? 8 : 4;
    parts.push(stored.subarray(at, at + length), Buffer.alloc(8 - length, 0xff));
    at += length;
  }
  return Buffer.concat(parts);
}

function* listed(area: Buffer, from: number): Generator<[name: string, value: Buffer]> {
  for (let at = from; at + 4 <= area.length && area.readUInt32LE(at) !== 0; ) {
    const end = at + 16 + area.readUInt8(at);
    const [prefix, offset] = [PREFIXES[area.readUInt8(at + 1)], area.readUInt16LE(at + 2)];
    const value = area.subarray(offset, offset + area.readUInt32LE(at + 8));
    if (prefix)
      yield [prefix + area.toString("latin1", at + 16, end), prefix.includes("acl") ? widenAcl(value) : value];
    at = (end + 3) & ~3;
  }
}

/** Extended attributes are at the end of the inode, and then in one block. */
export function* attributesOf(disk: Ext4, { bytes }: Inode): Generator<[name: string, value: Buffer]> {
  const spare = bytes.subarray(128 + bytes.readUInt16LE(0x80));
  if (spare.length >= 4 && spare.readUInt32LE(0) === MAGIC) yield* listed(spare.subarray(4), 0);
  const block = bytes.readUInt32LE(0x68) + bytes.readUInt16LE(0x76) * 2 ** 32;
  if (block !== 0) yield* listed(disk.block(block), 32);
}
