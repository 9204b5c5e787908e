// A back-up's content: compressed pieces, each in a file named for the SHA-256 of what it holds.
import { hash } from "node:crypto";
import { promisify } from "node:util";
import { constants, crc32, zstdCompress, zstdDecompress } from "node:zlib";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { KiB, MiB } from "../../contract/units.ts";
import { ahead } from "../../lib/ahead.ts";
import { CHUNKS, type Place } from "./place.ts";

const [compress, decompress] = [promisify(zstdCompress), promisify(zstdDecompress)];
const LARGEST_CHUNK = 4 * MiB;

export function damaged(place: Place, what: string, cause?: unknown): BerthError {
  return new BerthError("invalid_archive", `the back-up in ${place.name} is damaged: ${what}`, {
    hint: "use another copy of it; while the home still exists, `sudo berth backup --repair DIR` mends this one",
    cause,
  });
}

/** Joins pieces into chunks of about `average` bytes. Each piece's CRC decides whether one ends, so a change moves no other. */
export function createCutter(average = 256 * KiB): { add(piece: Buffer): Buffer[]; end(): Buffer[] } {
  let held: Buffer[] = [];
  let length = 0;
  function end(): Buffer[] {
    const chunks = length > 0 ? [Buffer.concat(held)] : [];
    [held, length] = [[], 0];
    return chunks;
  }
  return {
    end,
    add(piece) {
      held.push(piece);
      length += piece.length;
      const isEnd = length >= average / 8 && crc32(piece) / 2 ** 32 < piece.length / average;
      return isEnd || length >= 4 * average ? end() : [];
    },
  };
}

export type Chunks = ReturnType<typeof chunksIn>;

export function chunksIn(place: Place) {
  const pathOf = (id: string): string => `${CHUNKS}/${id.slice(0, 2)}/${id}`;
  const storing = new Set<string>();
  let written = 0;

  async function get(id: string): Promise<Buffer> {
    const stored = await place.read(pathOf(id));
    if (!stored) throw damaged(place, `chunk ${id} is missing`);
    const bytes = await decompress(stored, { maxOutputLength: LARGEST_CHUNK }).catch((cause: unknown) => {
      throw damaged(place, `chunk ${id} cannot be unpacked`, cause);
    });
    if (hash("sha256", bytes) !== id) throw damaged(place, `chunk ${id} does not match its checksum`);
    return bytes;
  }

  const isSound = (id: string): Promise<boolean> =>
    get(id).then(
      () => true,
      (error: unknown) => (hasCode(error, "invalid_archive") ? false : Promise.reject(error)),
    );
  const exists = (id: string): Promise<boolean> => place.hasChunk(pathOf(id));

  async function put(bytes: Buffer, trusted: ReadonlySet<string>): Promise<string> {
    const id = hash("sha256", bytes);
    if (storing.has(id)) return id;
    storing.add(id);
    // What an interrupted run left may never have reached the disk whole.
    if ((await exists(id)) && (trusted.has(id) || (await isSound(id)))) return id;
    const packed = await compress(bytes, { params: { [constants.ZSTD_c_compressionLevel]: 1 } });
    await place.writeChunk(pathOf(id), packed);
    written += packed.length;
    return id;
  }

  return {
    exists,
    written: () => written,
    /** Each comes only after it has matched its checksum. */
    read: (ids: Iterable<string>): AsyncIterable<Buffer> => ahead(ids, get),
    /** Those in `trusted` are not read back if they are there. */
    store: (content: AsyncIterable<Buffer> | Iterable<Buffer>, trusted: ReadonlySet<string>): Promise<string[]> =>
      Array.fromAsync(ahead(content, (bytes) => put(bytes, trusted))),
  };
}
