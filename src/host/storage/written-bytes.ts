import { request, struct } from "./btrfs.ts";

const MAX = 2n ** 64n - 1n;
const FILE_EXTENT = 108;
const RESULTS_AT = 112;
const RESULT_BYTES = 1 << 20;

/**
 * The file data in a subvolume that was written after transaction `after`.
 * The kernel skips the parts of the tree that are older, so the cost follows the change and not the size.
 */
export async function bytesWrittenAfter(subvolume: string, after: bigint): Promise<number> {
  const search = struct(RESULTS_AT + RESULT_BYTES);
  let key = { inode: 0n, type: 0, offset: 0n };
  let total = 0;
  for (;;) {
    struct(56, 0, key.inode, MAX, key.offset, MAX, after + 1n, MAX).copy(search);
    search.writeUInt32LE(key.type, 56);
    search.writeUInt32LE(255, 60);
    search.writeUInt32LE(0xffffffff, 64);
    search.writeBigUInt64LE(BigInt(RESULT_BYTES), 104);
    await request(subvolume, "search", search);

    const found = search.readUInt32LE(64);
    if (found === 0) return total;
    for (let index = 0, at = RESULTS_AT; index < found; index++) {
      key = {
        inode: search.readBigUInt64LE(at + 8),
        offset: search.readBigUInt64LE(at + 16),
        type: search.readUInt32LE(at + 24),
      };
      const item = search.subarray(at + 32, at + 32 + search.readUInt32LE(at + 28));
      if (key.type === FILE_EXTENT && item.readBigUInt64LE(0) > after) total += extentBytes(item);
      at += 32 + item.length;
    }
    key = key.offset === MAX ? { ...key, type: key.type + 1, offset: 0n } : { ...key, offset: key.offset + 1n };
  }
}

function extentBytes(item: Buffer): number {
  const inline = item[20] === 0;
  if (inline) return Number(item.readBigUInt64LE(8));
  const hole = item.readBigUInt64LE(21) === 0n;
  return hole ? 0 : Number(item.readBigUInt64LE(45));
}
