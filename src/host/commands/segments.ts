// A command's log is a directory of segments, each named for the offset of its first byte of output.
// A segment is a run of records: one byte for the stream, four for the length, then the data.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import type { OutputChunk } from "../interface/guest.ts";

/** "v1" is the version of this format. */
export const logsIn = (directory: string): string => join(directory, "v1");

export const RECORD_HEADER = 5;

export function encodeRecord({ stream, data }: OutputChunk): Buffer {
  const record = Buffer.allocUnsafe(RECORD_HEADER + data.length);
  record[0] = stream === "stdout" ? 1 : 2;
  record.writeUInt32LE(data.length, 1);
  record.set(data, RECORD_HEADER);
  return record;
}

/** The whole records at the start of `bytes`, and how many bytes they take. A crash can leave half of one after them. */
export function decodeRecords(bytes: Buffer): { chunks: OutputChunk[]; length: number } {
  const chunks: OutputChunk[] = [];
  let at = 0;
  while (at + RECORD_HEADER <= bytes.length && (bytes[at] === 1 || bytes[at] === 2)) {
    const end = at + RECORD_HEADER + bytes.readUInt32LE(at + 1);
    if (end > bytes.length) break;
    chunks.push({
      type: "output",
      stream: bytes[at] === 1 ? "stdout" : "stderr",
      data: bytes.subarray(at + RECORD_HEADER, end),
    });
    at = end;
  }
  return { chunks, length: at };
}

export async function listSegments(directory: string): Promise<number[]> {
  return ((await unless("ENOENT", readdir(directory))) ?? []).map(Number).sort((a, b) => a - b);
}
