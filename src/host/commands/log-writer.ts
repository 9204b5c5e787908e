import { type FileHandle, mkdir, open, readFile, rm, truncate } from "node:fs/promises";
import { join } from "node:path";
import { LIMITS } from "../../contract/limits.ts";
import { within } from "../../lib/waiting.ts";
import type { OutputChunk } from "../interface/guest.ts";
import { decodeRecords, encodeRecord, listSegments } from "./segments.ts";

/** How long an attached command waits for its reader to arrive, or to come back. */
const READER_GRACE_MS = 60_000;

export interface LogBounds {
  /** The first segment always stays, so this is also the size of the head. */
  segmentBytes: number;
  tailSegments: number;
}

const BOUNDS: LogBounds = {
  segmentBytes: LIMITS.logHeadBytes,
  tailSegments: LIMITS.logTailBytes / LIMITS.logHeadBytes + 1,
};

/** A reader's place in a log, which keeps what lies after it from being cut. */
export interface Bookmark extends Disposable {
  move(cursor: number): void;
}

/** The log of a running command. */
export interface LogWriter {
  /** Bytes of output so far, cut ones included. */
  size(): number;
  closed(): boolean;
  /** Waits while making room would cut what an attached reader has not read. */
  append(chunk: OutputChunk): Promise<void>;
  close(): Promise<void>;
  /** Resolves when there is more output, or the log closes. */
  changed(): Promise<void>;
  bookmark(cursor: number): Bookmark;
}

function createSignal(): { wait(): Promise<void>; fire(): void } {
  let waiting: PromiseWithResolvers<void> | undefined;
  return {
    wait: () => (waiting ??= Promise.withResolvers()).promise,
    fire() {
      waiting?.resolve();
      waiting = undefined;
    },
  };
}

/** Where an earlier server left off. */
export async function recoverLog(directory: string): Promise<{ segments: number[]; size: number; fileBytes: number }> {
  const segments = await listSegments(directory);
  const last = segments.at(-1);
  if (last === undefined) return { segments, size: 0, fileBytes: 0 };
  const path = join(directory, String(last));
  const { chunks, length } = decodeRecords(await readFile(path));
  await truncate(path, length);
  return { segments, size: chunks.reduce((sum, chunk) => sum + chunk.data.length, last), fileBytes: length };
}

export function createLogWriter(options: {
  directory: string;
  attached: boolean;
  /** Once this fires, readers hold nothing back: the machine is stopping, and its last output must be stored. */
  hurry: AbortSignal;
  recovered?: Awaited<ReturnType<typeof recoverLog>>;
  bounds?: LogBounds;
}): LogWriter {
  const { directory, attached, hurry, bounds = BOUNDS } = options;
  const segments = options.recovered?.segments ?? [];
  let size = options.recovered?.size ?? 0;
  let fileBytes = options.recovered?.fileBytes ?? 0;
  let file: FileHandle | undefined;
  let closed = false;
  const [written, read] = [createSignal(), createSignal()];
  const readers = new Set<{ cursor: number }>();
  let expected = { cursor: 0, until: performance.now() + READER_GRACE_MS };

  async function waitForReaders(past: number): Promise<void> {
    while (attached && !hurry.aborted) {
      const graceMs = readers.size === 0 && expected.cursor < past ? expected.until - performance.now() : 0;
      if (graceMs <= 0 && ![...readers].some((reader) => reader.cursor < past)) return;
      await within(read.wait(), graceMs > 0 ? graceMs : undefined, hurry);
    }
  }

  async function nextSegment(): Promise<void> {
    await file?.close();
    file = undefined;
    const [, oldest, second] = segments;
    if (segments.length > bounds.tailSegments && oldest !== undefined) {
      await waitForReaders(second ?? size);
      await rm(join(directory, String(oldest)), { force: true });
      segments.splice(1, 1);
    }
    if (segments.length === 0) await mkdir(directory, { recursive: true, mode: 0o700 });
    segments.push(size);
    fileBytes = 0;
  }

  return {
    size: () => size,
    closed: () => closed,
    changed: () => written.wait(),
    async append(chunk) {
      if (segments.length === 0 || fileBytes >= bounds.segmentBytes) await nextSegment();
      file ??= await open(join(directory, String(segments.at(-1))), "a", 0o600);
      const record = encodeRecord(chunk);
      try {
        await file.writeFile(record);
      } catch (error) {
        // So that the same chunk can be appended again once there is room.
        await file.truncate(fileBytes);
        throw error;
      }
      fileBytes += record.length;
      size += chunk.data.length;
      written.fire();
    },
    async close() {
      closed = true;
      written.fire();
      await file?.close();
    },
    bookmark(cursor) {
      const reader = { cursor };
      readers.add(reader);
      read.fire();
      return {
        move(to) {
          reader.cursor = to;
          read.fire();
        },
        [Symbol.dispose]() {
          readers.delete(reader);
          expected = { cursor: reader.cursor, until: performance.now() + READER_GRACE_MS };
          read.fire();
        },
      };
    },
  };
}
