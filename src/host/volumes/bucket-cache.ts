// What one machine's mount of one bucket keeps in the pool. It holds no key.
//
//   bucket-caches/ID/cache.json   whose it is, and of what
//   bucket-caches/ID/data         files' content, under the limit
//   bucket-caches/ID/notes        rclone's note on each file. It drops a file whose note it could not write, so these are outside the limit
import { constants } from "node:fs";
import { chown, mkdir, open, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { run } from "../../lib/programs.ts";
import { unless } from "../../lib/system-errors.ts";
import type { Pool } from "../storage/pool.ts";
import { limitedAt, namesIn, VOLUME_AREAS } from "./limited.ts";

const CacheRecord = z.object({
  version: z.literal(1),
  id: z.string(),
  machineId: z.string(),
  /** Its place among the machine's mounts. */
  index: z.int(),
  projectId: z.string(),
  source: z.string(),
  location: z.string(),
  secret: z.string(),
  limit: z.int(),
});
export type CacheRecord = z.output<typeof CacheRecord>;

const areaOf = (pool: Pick<Pool, "root">): string => join(pool.root, VOLUME_AREAS.buckets);

export async function readCacheRecords(pool: Pick<Pool, "root">): Promise<CacheRecord[]> {
  const records: CacheRecord[] = [];
  for (const id of await namesIn(areaOf(pool))) {
    const text = await unless("ENOENT", readFile(join(areaOf(pool), id, "cache.json"), "utf8"));
    if (text !== undefined) records.push(CacheRecord.parse(JSON.parse(text)));
  }
  return records;
}

/** rclone empties a note in order to write it again. One that is caught so is `torn`. */
async function stateOf(note: string): Promise<"sent" | "unsent" | "torn"> {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  await using file = await unless("ENOENT", open(note, flags));
  if (!file) return "sent";
  // The flag is the last field.
  const position = Math.max(0, (await file.stat()).size - 256);
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(256), position });
  const dirty = /"Dirty": *(true|false)/.exec(buffer.toString("latin1", 0, bytesRead))?.[1];
  if (dirty === undefined) return "torn";
  return dirty === "true" ? "unsent" : "sent";
}

async function hasNote(place: string, wanted: ("unsent" | "torn")[]): Promise<boolean> {
  for (const entry of (await unless("ENOENT", readdir(place, { withFileTypes: true }))) ?? []) {
    const path = join(place, entry.name);
    const state = entry.isFile() ? await stateOf(path) : undefined;
    if (wanted.some((each) => each === state) || (entry.isDirectory() && (await hasNote(path, wanted)))) return true;
  }
  return false;
}

const notesOf = (pool: Pick<Pool, "root">, { id }: CacheRecord): string => join(areaOf(pool), id, "notes");

export const hasUnsent = (pool: Pick<Pool, "root">, record: CacheRecord): Promise<boolean> =>
  hasNote(notesOf(pool, record), ["unsent", "torn"]);

export function bucketCacheOf(pool: Pool, record: CacheRecord) {
  const directory = join(areaOf(pool), record.id);
  const [data, notes] = [limitedAt(pool, record.id, join(directory, "data")), notesOf(pool, record)];

  return {
    data: data.path,
    notes,
    used: data.used,
    hasUnsent: (): Promise<boolean> => hasUnsent(pool, record),
    hasTornNote: (): Promise<boolean> => hasNote(notes, ["torn"]),
    async ensure(user: number): Promise<void> {
      await mkdir(notes, { recursive: true });
      await writeAtomically(join(directory, "cache.json"), JSON.stringify(record));
      await data.ensure(record.limit);
      for (const path of [data.path, notes]) await chown(path, user, user);
    },
    async remove(): Promise<void> {
      await run("rm", ["-rf", "--", notes]);
      await data.remove();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
