import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { MiB } from "../../contract/units.ts";
import { unless } from "../../lib/system-errors.ts";
import { within } from "../../lib/waiting.ts";
import type { LogEvent } from "../interface/commands.ts";
import type { OutputChunk } from "../interface/guest.ts";
import type { LogWriter } from "./log-writer.ts";
import { decodeRecords, listSegments, RECORD_HEADER } from "./segments.ts";

const FIRST_READ = 16 * 1024;
const LARGEST_READ = MiB;
/** What a dropped connection can lose in socket buffers. Its reader comes back for that much. */
const IN_FLIGHT = 16 * MiB;

/** The whole records of a segment from `position`, which it moves on. None means that the end is reached, for now. */
async function readRecords(file: FileHandle, place: { position: number; readBytes: number }): Promise<OutputChunk[]> {
  for (;;) {
    const { buffer, bytesRead } = await file.read(
      Buffer.allocUnsafe(place.readBytes),
      0,
      place.readBytes,
      place.position,
    );
    const { chunks, length } = decodeRecords(buffer.subarray(0, bytesRead));
    const full = bytesRead === place.readBytes;
    place.position += length;
    if (full) place.readBytes = Math.min(LARGEST_READ, place.readBytes * 8);
    if (chunks.length > 0 || !full) return chunks;
    const needed = RECORD_HEADER + buffer.readUInt32LE(1);
    // A record that would have fitted, or that no agent could have sent, is damage from a power cut.
    if (needed <= bytesRead || needed > 16 * MiB) return [];
    place.readBytes = needed;
  }
}

/** Each byte from `cursor` on comes once, as output or as part of a cut. */
export async function* readLog(options: {
  directory: string;
  cursor: number;
  /** Given to follow a command that is still running. */
  writer?: LogWriter | undefined;
  signal?: AbortSignal | undefined;
}): AsyncGenerator<LogEvent, void> {
  const { directory, writer, signal } = options;
  let { cursor } = options;
  using bookmark = writer?.bookmark(cursor);

  /** Whether there is output past `offset`, waiting for it if need be. */
  async function moreAfter(offset: number): Promise<boolean> {
    while (writer && writer.size() <= offset && !writer.closed() && !signal?.aborted) {
      await within(writer.changed(), undefined, signal);
    }
    return writer !== undefined && writer.size() > offset && !signal?.aborted;
  }

  let finished = -1;
  if (writer && !(await moreAfter(cursor))) return;
  for (;;) {
    const segments = (await listSegments(directory)).filter((start) => start > finished);
    const start = segments.findLast((candidate) => candidate <= cursor) ?? segments[0];
    if (start === undefined) return;
    await using file = await unless("ENOENT", open(join(directory, String(start))));
    if (!file) continue;
    if (start > cursor) {
      yield { type: "cut", bytes: start - cursor, cursor: start };
      cursor = start;
    }

    const place = { position: 0, readBytes: FIRST_READ };
    for (let offset = start, expected = false; ; ) {
      const chunks = await readRecords(file, place);
      for (const chunk of chunks) {
        const data = chunk.data.subarray(Math.max(0, cursor - offset));
        offset += chunk.data.length;
        if (data.length === 0) continue;
        cursor = offset;
        yield { ...chunk, data, cursor };
      }
      bookmark?.move(Math.max(options.cursor, cursor - IN_FLIGHT));
      if (chunks.length > 0) expected = false;
      // Output that is known to exist and is not in this segment is in the next.
      else if (expected || !writer) break;
      else if (await moreAfter(offset)) expected = true;
      else return;
    }
    // A segment that began after the listing may follow bytes that were written after the read.
    if (!writer && start === segments.at(-1)) return;
    finished = start;
  }
}
