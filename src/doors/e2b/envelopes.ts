// A Connect stream is a row of envelopes: a byte of flags, a length of four, and that many bytes of JSON.
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import type { ByteStream } from "../../host/interface/guest.ts";

const HEAD = 5;
const FLAGS = { message: 0, end: 2 };

export function envelope(kind: keyof typeof FLAGS, value: unknown): Buffer {
  const bytes = Buffer.from(`\0\0\0\0\0${JSON.stringify(value)}`);
  bytes.writeUInt8(FLAGS[kind]);
  bytes.writeUInt32BE(bytes.length - HEAD, 1);
  return bytes;
}

const malformed = (why: string): BerthError =>
  new BerthError("invalid_argument", `the request's stream ${why}`, { hint: "send Connect envelopes, uncompressed" });

export async function* openEnvelopes(source: ByteStream, mostBytes: number): AsyncGenerator<string, void> {
  let pieces: Uint8Array[] = [];
  let [held, needed] = [0, HEAD];
  for await (const piece of source) {
    pieces.push(piece);
    held += piece.length;
    if (held < needed) continue;
    let bytes = Buffer.concat(pieces);
    for (needed = HEAD; bytes.length >= needed; needed = HEAD) {
      if (bytes[0] !== FLAGS.message) throw malformed(`has a message with the flags ${bytes[0]}`);
      needed += bytes.readUInt32BE(1);
      if (needed - HEAD > mostBytes) throw malformed(`has a message of more than ${formatSize(mostBytes)}`);
      if (bytes.length < needed) break;
      yield bytes.toString("utf8", HEAD, needed);
      bytes = bytes.subarray(needed);
    }
    [pieces, held] = [[bytes], bytes.length];
  }
  if (held > 0) throw malformed("ends in the middle of a message");
}
