// Asks btrfs which inodes were written after a transaction.
import { bindSync } from "../linux/libc.ts";
import { askFor, FIRST_KEY, itemsIn, type Key, keyAfter, LAST_KEY, searchBuffer } from "../storage/tree-search.ts";
import { fromUnicode, holdDirectory } from "./walker/files.ts";

const ioctl = bindSync("int ioctl(int fd, ulong request, void *argument)");
const TREE_SEARCH_V2 = 0xc0709411;
const [INODE, REFERENCE, EXTENDED_REFERENCE] = [1, 12, 13];

const buffer = searchBuffer(1 << 18);

/** The items between two keys, in blocks written after `after`. Each is valid until the next. */
function* search(fd: number, first: Key, last: Omit<Key, "offset">, after: bigint): Generator<Key & { item: Buffer }> {
  for (let key = first; ; ) {
    ioctl("searching a snapshot's tree", fd, TREE_SEARCH_V2, askFor(buffer, key, last, after));
    const found = itemsIn(buffer);
    const final = found.at(-1);
    if (!final) return;
    yield* found;
    key = keyAfter(final);
  }
}

/** The inodes of a subvolume that changed after transaction `after`, and every directory above any of them. */
export function touchedInodes(subvolume: string, after: bigint): Set<bigint> {
  using root = holdDirectory(fromUnicode(subvolume));
  const touched = new Set<bigint>();
  for (const { inode, type, item } of search(root.fd, FIRST_KEY, LAST_KEY, after)) {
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
