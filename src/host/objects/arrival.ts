// A subvolume that came from object storage has its files' names and content, but not their inodes or their history.
// So it is marked, with a file that its snapshots and their copies inherit.
import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../lib/system-errors.ts";

const MARK = "arrival";

export const markArrival = (subvolume: string): Promise<void> => writeFile(join(subvolume, MARK), randomUUID());

/** Whether what btrfs says of these relatives' inodes and transactions can be compared. */
export async function shareHistory(subvolumes: string[]): Promise<boolean> {
  const marks = await Promise.all(subvolumes.map((path) => unless("ENOENT", readFile(join(path, MARK), "utf8"))));
  return new Set(marks).size === 1;
}
