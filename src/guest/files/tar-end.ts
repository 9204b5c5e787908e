const BLOCK_BYTES = 512;

function sizeOf(header: Buffer): number {
  const field = header.subarray(124, 136);
  // Sizes from 8 GiB up are binary, with the top bit set.
  if (field.readUInt8(0) & 0x80) return field.readUIntBE(6, 6);
  return Number.parseInt(field.toString("latin1"), 8) || 0;
}

/**
 * Follows a tar stream from header to header, to tell whether it reaches its end mark. `tar` itself takes an archive
 * that was cut between two entries for a whole one.
 */
export function createTarEndFinder(): { feed(piece: Uint8Array): void; found(): boolean; isEmpty(): boolean } {
  const header = Buffer.alloc(BLOCK_BYTES);
  let filled = 0;
  let skip = 0;
  let found = false;
  let entries = 0;
  return {
    feed(piece) {
      for (let at = 0; at < piece.length && !found; ) {
        const count = Math.min(piece.length - at, skip || BLOCK_BYTES - filled);
        if (skip > 0) skip -= count;
        else {
          header.set(piece.subarray(at, at + count), filled);
          filled += count;
        }
        at += count;
        if (filled < BLOCK_BYTES) continue;
        filled = 0;
        found = header.every((byte) => byte === 0);
        if (!found) entries++;
        // Links, devices, directories and FIFOs (types 1 to 6) have no content, whatever size they claim.
        const hasContent = !/[1-6]/.test(header.toString("latin1", 156, 157));
        skip = hasContent ? Math.ceil(Math.max(0, sizeOf(header)) / BLOCK_BYTES) * BLOCK_BYTES : 0;
      }
    },
    found: () => found,
    isEmpty: () => entries === 0,
  };
}
