// A back-up's content: compressed pieces, each in a file named for the SHA-256 of what it holds.
import { hash } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { constants, crc32, zstdCompress, zstdDecompress } from "node:zlib";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { KiB, MiB } from "../../contract/units.ts";
import { ahead } from "../../lib/ahead.ts";
import { unless } from "../../lib/system-errors.ts";
import { flush } from "../storage/btrfs.ts";

const [compress, decompress] = [promisify(zstdCompress), promisify(zstdDecompress)];
const LARGEST_CHUNK = 4 * MiB;

export function damaged(directory: string, what: string, cause?: unknown): BerthError {
  return new BerthError("invalid_archive", `the back-up in ${directory} is damaged: ${what}`, {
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

export function chunksIn(directory: string) {
  const root = join(directory, "chunks");
  const pathOf = (id: string): string => join(root, id.slice(0, 2), id);
  const storing = new Set<string>();
  let written = 0;

  async function get(id: string): Promise<Buffer> {
    const stored = await unless("ENOENT", readFile(pathOf(id)));
    if (!stored) throw damaged(directory, `chunk ${id} is missing`);
    const bytes = await decompress(stored, { maxOutputLength: LARGEST_CHUNK }).catch((cause: unknown) => {
      throw damaged(directory, `chunk ${id} cannot be unpacked`, cause);
    });
    if (hash("sha256", bytes) !== id) throw damaged(directory, `chunk ${id} does not match its checksum`);
    return bytes;
  }

  const isSound = (id: string): Promise<boolean> =>
    get(id).then(
      () => true,
      (error: unknown) => (hasCode(error, "invalid_archive") ? false : Promise.reject(error)),
    );
  const exists = async (id: string): Promise<boolean> => Boolean((await unless("ENOENT", stat(pathOf(id))))?.size);

  async function put(bytes: Buffer, trusted: ReadonlySet<string>): Promise<string> {
    const id = hash("sha256", bytes);
    if (storing.has(id)) return id;
    storing.add(id);
    // What an interrupted run left may never have reached the disk whole.
    if (await (trusted.has(id) ? exists(id) : isSound(id))) return id;
    const packed = await compress(bytes, { params: { [constants.ZSTD_c_compressionLevel]: 1 } });
    await mkdir(dirname(pathOf(id)), { recursive: true, mode: 0o700 });
    await writeFile(`${pathOf(id)}.tmp`, packed, { mode: 0o600 });
    await rename(`${pathOf(id)}.tmp`, pathOf(id));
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
    flush: () => flush(directory),
    async keepOnly(wanted: ReadonlySet<string>): Promise<void> {
      for (const group of await readdir(root, { withFileTypes: true })) {
        for (const name of group.isDirectory() ? await readdir(join(root, group.name)) : []) {
          if (!wanted.has(name)) await rm(join(root, group.name, name), { force: true });
        }
      }
    },
  };
}
