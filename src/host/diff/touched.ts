// Asks btrfs which inodes were written after a transaction. It skips the older parts of its tree, so the cost follows
// the change and not the size of the disk.
import { bindSync } from "../linux/libc.ts";
import { struct } from "../storage/btrfs.ts";
import { fromUnicode, holdDirectory } from "./walker/files.ts";

const ioctl = bindSync("int ioctl(int fd, ulong request, void *argument)");
const TREE_SEARCH_V2 = 0xc0709411;
const [INODE, REFERENCE, EXTENDED_REFERENCE] = [1, 12, 13];
const MAX = 2n ** 64n - 1n;
const RESULTS_AT = 112;
const RESULT_BYTES = 1 << 18;

interface Key {
  inode: bigint;
  type: number;
  offset: bigint;
}

const buffer = struct(RESULTS_AT + RESULT_BYTES);

/** The items between two keys, in blocks written after `after`. Each is valid until the next. */
function* search(fd: number, first: Key, last: Omit<Key, "offset">, after: bigint): Generator<Key & { item: Buffer }> {
  for (let key = first; ; ) {
    struct(56, 0, key.inode, last.inode, key.offset, MAX, after + 1n, MAX).copy(buffer);
    buffer.writeUInt32LE(key.type, 56);
    buffer.writeUInt32LE(last.type, 60);
    buffer.writeUInt32LE(0xffffffff, 64);
    buffer.writeBigUInt64LE(BigInt(RESULT_BYTES), 104);
    ioctl("searching a snapshot's tree", fd, TREE_SEARCH_V2, buffer);
    const found = buffer.readUInt32LE(64);
    if (found === 0) return;
    for (let index = 0, at = RESULTS_AT; index < found; index++) {
      const [inode, offset] = [buffer.readBigUInt64LE(at + 8), buffer.readBigUInt64LE(at + 16)];
      const item = buffer.subarray(at + 32, at + 32 + buffer.readUInt32LE(at + 28));
      key = { inode, offset, type: buffer.readUInt32LE(at + 24) };
      yield { ...key, item };
      at += 32 + item.length;
    }
    key = key.offset === MAX ? { ...key, type: key.type + 1, offset: 0n } : { ...key, offset: key.offset + 1n };
  }
}

/** The inodes of a subvolume that changed after transaction `after`, and every directory above any of them. */
export function touchedInodes(subvolume: string, after: bigint): Set<bigint> {
  using root = holdDirectory(fromUnicode(subvolume));
  const touched = new Set<bigint>();
  for (const { inode, type, item } of search(
    root.fd,
    { inode: 0n, type: 0, offset: 0n },
    { inode: MAX, type: 255 },
    after,
  )) {
    if (type === INODE && item.readBigUInt64LE(8) > after) touched.add(inode);
  }
  // The loop also visits what it adds. A file with hard links has several parents.
  for (const inode of touched) {
    const first = { inode, type: REFERENCE, offset: 0n };
    for (const { type, offset, item } of search(root.fd, first, { inode, type: EXTENDED_REFERENCE }, -1n)) {
      if (type === REFERENCE) touched.add(offset);
      else
        for (let at = 0; at < item.length; at += 18 + item.readUInt16LE(at + 16)) touched.add(item.readBigUInt64LE(at));
    }
  }
  return touched;
}
