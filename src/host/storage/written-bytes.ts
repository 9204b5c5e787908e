import { request } from "./btrfs.ts";
import { askFor, FIRST_KEY, itemsIn, keyAfter, LAST_KEY, searchBuffer } from "./tree-search.ts";

const FILE_EXTENT = 108;

/** The file data in a subvolume that was written after transaction `after`. */
export async function bytesWrittenAfter(subvolume: string, after: bigint): Promise<number> {
  const buffer = searchBuffer(1 << 20);
  let total = 0;
  for (let key = FIRST_KEY; ; ) {
    const found = itemsIn(await request(subvolume, "search", askFor(buffer, key, LAST_KEY, after)));
    const final = found.at(-1);
    if (!final) return total;
    for (const { type, item } of found)
      if (type === FILE_EXTENT && item.readBigUInt64LE(0) > after) total += extentBytes(item);
    key = keyAfter(final);
  }
}

function extentBytes(item: Buffer): number {
  const inline = item[20] === 0;
  if (inline) return Number(item.readBigUInt64LE(8));
  const hole = item.readBigUInt64LE(21) === 0n;
  return hole ? 0 : Number(item.readBigUInt64LE(45));
}
