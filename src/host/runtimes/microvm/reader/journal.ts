// ext4's journal, replayed in memory. Its numbers are big-endian, and its tags those of version 3 checksums.
const MAGIC = 0xc03b3998;
const [DESCRIPTOR, COMMIT, REVOKE] = [1, 2, 5];
const [ESCAPED, SAME_UUID, LAST_TAG] = [1, 2, 8];
const [HEADER_BYTES, TAG_BYTES, CHECKSUM_BYTES] = [12, 16, 4];
/** 64-bit block numbers, and those checksums. */
const FEATURES = 0x12;

/** The blocks of the disk that whole transactions have changed, each with a way to read what it now holds. */
export function committedBlocks(read: (journalBlock: number) => Buffer): Map<number, () => Buffer> {
  const header = read(0);
  const [length, first] = [header.readUInt32BE(0x10), header.readUInt32BE(0x14)];
  let [sequence, position] = [header.readUInt32BE(0x18), header.readUInt32BE(0x1c)];
  const committed = new Map<number, () => Buffer>();
  if (position === 0) return committed;
  if ((header.readUInt32BE(0x28) & FEATURES) !== FEATURES) throw new RangeError("its journal is of another kind");

  function advance(): number {
    const now = position;
    position = position + 1 < length ? position + 1 : first;
    return now;
  }

  let [written, revoked] = [new Map<number, () => Buffer>(), new Set<number>()];
  for (;;) {
    const block = read(advance());
    if (block.readUInt32BE(0) !== MAGIC || block.readUInt32BE(8) !== sequence) return committed;
    const kind = block.readUInt32BE(4);
    if (kind === DESCRIPTOR) {
      for (let at = HEADER_BYTES, flags = 0; !(flags & LAST_TAG) && at + TAG_BYTES + CHECKSUM_BYTES <= block.length; ) {
        flags = block.readUInt32BE(at + 4);
        const [place, escaped] = [advance(), flags & ESCAPED];
        written.set(block.readUInt32BE(at) + block.readUInt32BE(at + 8) * 2 ** 32, () => {
          const content = read(place);
          if (escaped) content.writeUInt32BE(MAGIC);
          return content;
        });
        at += TAG_BYTES + (flags & SAME_UUID ? 0 : 16);
      }
    } else if (kind === REVOKE) {
      for (let at = HEADER_BYTES + 4; at < block.readUInt32BE(HEADER_BYTES); at += 8)
        revoked.add(Number(block.readBigUInt64BE(at)));
    } else if (kind === COMMIT) {
      for (const [number, content] of written) committed.set(number, content);
      for (const number of revoked) committed.delete(number);
      [written, revoked] = [new Map(), new Set()];
      sequence = (sequence + 1) >>> 0;
    } else return committed;
  }
}
