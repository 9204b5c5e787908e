// Content-defined chunking with a gear hash. Where a chunk ends depends on the last 32 bytes alone, so bytes that are
// changed, added or taken out anywhere disturb only the chunks around them.
import { hash } from "node:crypto";
import { KiB } from "../../../contract/units.ts";

export const CHUNK = { least: 16 * KiB, most: 256 * KiB };
/** One place in 2^15 ends a chunk, which makes them about 48 KiB. */
const SHIFT = 32 - 15;
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => hash("sha256", `gear ${byte}`, "buffer").readInt32LE());

function firstChunkLength(bytes: Buffer): number {
  const end = Math.min(bytes.length, CHUNK.most);
  for (let at = CHUNK.least - 32, sum = 0; at < end; at++) {
    sum = ((sum << 1) + (GEAR[bytes[at] ?? 0] ?? 0)) | 0;
    if (sum >>> SHIFT === 0 && at >= CHUNK.least) return at + 1;
  }
  return end;
}

export async function* cut(stream: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let length = 0;
  function* chunks(leaving: number): Generator<Buffer> {
    let rest = Buffer.concat(held);
    while (rest.length > leaving) {
      const chunk = rest.subarray(0, firstChunkLength(rest));
      rest = rest.subarray(chunk.length);
      yield chunk;
    }
    [held, length] = [[rest], rest.length];
  }
  for await (const piece of stream) {
    held.push(piece);
    length += piece.length;
    if (length >= 4 * CHUNK.most) yield* chunks(CHUNK.most);
  }
  yield* chunks(0);
}
