// A service's output on the machine's disk: a few files, each named after the cursor of its first byte.
import { constants } from "node:fs";
import { appendFile, mkdir, open, readdir, rm, stat } from "node:fs/promises";
import { KiB, MiB } from "../../contract/units.ts";
import { ignoring, MISSING } from "../failures.ts";

/** The "1" is the version of this layout. */
const DIRECTORY = "/var/log/berth/services/1";
const SEGMENT_BYTES = 2 * MiB;
const SEGMENTS = 4;
const READ_BYTES = 128 * KiB;

export interface ServiceLog {
  /** Never fails: on a full disk the bytes are dropped, and the service carries on. */
  append(data: Uint8Array): Promise<void>;
  /** The first bytes at or after `cursor`, and where they start. Empty at the end. */
  read(cursor: number): Promise<{ cursor: number; data: Uint8Array }>;
  remove(): Promise<void>;
}

export function openServiceLog(name: string, onAppend: () => void): ServiceLog {
  const directory = `${DIRECTORY}/${name}`;
  const pathOf = (start: number) => `${directory}/${start}.log`;
  let tail: { start: number; size: number } | undefined;
  let turn = Promise.resolve();

  async function segments(): Promise<number[]> {
    const names = (await readdir(directory).catch(ignoring(MISSING))) ?? [];
    return names
      .filter((file) => /^\d+\.log$/.test(file))
      .map((file) => Number.parseInt(file, 10))
      .sort((a, b) => a - b);
  }

  async function findTail(): Promise<{ start: number; size: number }> {
    await mkdir(directory, { recursive: true, mode: 0o750 });
    const start = (await segments()).at(-1) ?? 0;
    return { start, size: (await stat(pathOf(start)).catch(ignoring(MISSING)))?.size ?? 0 };
  }

  async function write(data: Uint8Array): Promise<void> {
    tail ??= await findTail();
    if (tail.size >= SEGMENT_BYTES) {
      tail = { start: tail.start + tail.size, size: 0 };
      for (const start of (await segments()).slice(0, 1 - SEGMENTS)) await rm(pathOf(start), { force: true });
    }
    await appendFile(pathOf(tail.start), data, { mode: 0o640 });
    tail.size += data.length;
  }

  return {
    append(data) {
      turn = turn.then(() =>
        write(data).then(onAppend, () => {
          // Part of it may be there, or the directory may be gone: look again next time.
          tail = undefined;
        }),
      );
      return turn;
    },
    async read(cursor) {
      const starts = await segments();
      let end = 0;
      for (const start of starts.slice(
        Math.max(
          0,
          starts.findLastIndex((first) => first <= cursor),
        ),
      )) {
        await using file = await open(pathOf(start), constants.O_RDONLY | constants.O_NONBLOCK).catch(
          ignoring(MISSING),
        );
        if (!file) continue;
        end = start + (await file.stat()).size;
        const from = Math.max(cursor, start);
        if (from >= end) continue;
        const data = Buffer.allocUnsafe(Math.min(end - from, READ_BYTES));
        const { bytesRead } = await file.read(data, 0, data.length, from - start);
        return { cursor: from, data: data.subarray(0, bytesRead) };
      }
      // A cursor can lie beyond the end after a rollback.
      return { cursor: Math.min(cursor, end), data: new Uint8Array() };
    },
    remove: () => turn.then(() => rm(directory, { recursive: true, force: true })),
  };
}
