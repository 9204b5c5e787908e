// The outer form of an export: a line that names the format, then sections in chunks, each closed by a checksum.
import { createHash } from "node:crypto";
import { MiB } from "../../contract/units.ts";
import type { ByteStream } from "../interface/guest.ts";
import { invalidArchive } from "./records.ts";

const FORMAT = 1;
const OPENING = Buffer.from(`berth-export ${String(FORMAT).padStart(4, "0")}\n`);
const MAX_CHUNK = MiB;

export const notAnExport = (): Error =>
  invalidArchive("it is not a Berth export", "give a file that `berth export` wrote");
export const cutShort = (): Error => invalidArchive("it is cut short");

function lengthOf(length: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(length);
  return bytes;
}

/** Each checksum covers the content of all sections so far, so none can be swapped for another file's. */
export async function* writeSections(sections: (ByteStream | Uint8Array[])[]): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  yield OPENING;
  for (const section of sections) {
    for await (const piece of section) {
      hash.update(piece);
      for (let at = 0; at < piece.length; at += MAX_CHUNK) {
        const chunk = piece.subarray(at, at + MAX_CHUNK);
        yield lengthOf(chunk.length);
        yield chunk;
      }
    }
    yield Buffer.concat([lengthOf(0), hash.copy().digest()]);
  }
}

export interface Sections {
  /** It fails, in place of ending, if the content does not match its checksum. */
  next(what: string, maxBytes: number): AsyncGenerator<Uint8Array>;
  end(): Promise<void>;
}

export async function readSections(source: AsyncIterator<Uint8Array>): Promise<Sections> {
  const hash = createHash("sha256");
  let rest: Uint8Array = new Uint8Array(0);

  async function hasMore(): Promise<boolean> {
    while (rest.length === 0) {
      const next = await source.next();
      if (next.done) return false;
      rest = next.value;
    }
    return true;
  }

  async function take(most: number, ended = cutShort): Promise<Uint8Array> {
    if (!(await hasMore())) throw ended();
    const piece = rest.subarray(0, most);
    rest = rest.subarray(piece.length);
    return piece;
  }

  async function exactly(length: number, ended = cutShort): Promise<Buffer> {
    let bytes = Buffer.alloc(0);
    while (bytes.length < length) bytes = Buffer.concat([bytes, await take(length - bytes.length, ended)]);
    return bytes;
  }

  const format = /^berth-export (\d{4})\n$/.exec((await exactly(OPENING.length, notAnExport)).toString())?.[1];
  if (format === undefined) throw notAnExport();
  if (Number(format) !== FORMAT) {
    throw invalidArchive(
      `it has format ${Number(format)}, and this Berth reads ${FORMAT}`,
      "upgrade this server: berth upgrade",
    );
  }

  return {
    async *next(what, maxBytes) {
      for (let total = 0; ; ) {
        let length = (await exactly(4)).readUInt32BE();
        if (length === 0) break;
        // A chunk counts for more than its length, so that a flood of tiny ones ends soon too.
        total += Math.max(length, 4096);
        if (length > MAX_CHUNK) throw invalidArchive(`its ${what} is damaged`);
        if (total > maxBytes + MiB) throw invalidArchive(`its ${what} is larger than it may be`);
        while (length > 0) {
          const piece = await take(length);
          length -= piece.length;
          hash.update(piece);
          yield piece;
        }
      }
      if (
        !hash
          .copy()
          .digest()
          .equals(await exactly(32))
      )
        throw invalidArchive(`its ${what} does not match its checksum`);
    },
    async end() {
      if (await hasMore()) throw invalidArchive("it goes on after its end");
    },
  };
}
