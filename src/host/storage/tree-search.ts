// The argument of btrfs's TREE_SEARCH_V2, which lists a subvolume's items. The kernel skips the blocks that are older
// than a given transaction, so the cost follows the change and not the size of the disk.
import { struct } from "./btrfs.ts";

const MAX = 2n ** 64n - 1n;
const RESULTS_AT = 112;

export interface Key {
  inode: bigint;
  type: number;
  offset: bigint;
}

export const FIRST_KEY: Key = { inode: 0n, type: 0, offset: 0n };
export const LAST_KEY: Key = { inode: MAX, type: 255, offset: MAX };

export const searchBuffer = (resultBytes: number): Buffer => struct(RESULTS_AT + resultBytes);

/** Asks for the items between two keys, in blocks that were written after transaction `after`. */
export function askFor(buffer: Buffer, first: Key, last: Omit<Key, "offset">, after: bigint): Buffer {
  struct(56, 0, first.inode, last.inode, first.offset, MAX, after + 1n, MAX).copy(buffer);
  buffer.writeUInt32LE(first.type, 56);
  buffer.writeUInt32LE(last.type, 60);
  buffer.writeUInt32LE(0xffffffff, 64);
  buffer.writeBigUInt64LE(BigInt(buffer.length - RESULTS_AT), 104);
  return buffer;
}

/** As many as fitted, and none once the search is over. They are valid until the buffer is used again. */
export function itemsIn(buffer: Buffer): (Key & { item: Buffer })[] {
  let at = RESULTS_AT;
  return Array.from({ length: buffer.readUInt32LE(64) }, () => {
    const [inode, offset] = [buffer.readBigUInt64LE(at + 8), buffer.readBigUInt64LE(at + 16)];
    const type = buffer.readUInt32LE(at + 24);
    const item = buffer.subarray(at + 32, at + 32 + buffer.readUInt32LE(at + 28));
    at += 32 + item.length;
    return { inode, type, offset, item };
  });
}

export function keyAfter({ inode, type, offset }: Key): Key {
  return offset === MAX ? { inode, type: type + 1, offset: 0n } : { inode, type, offset: offset + 1n };
}
