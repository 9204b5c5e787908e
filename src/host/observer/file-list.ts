// Lists what a disk holds over its image, while the guest goes on changing it. Names are Latin-1: a character is a byte.
import type { BigIntStats } from "node:fs";
import { isErrno } from "../../lib/system-errors.ts";
import { differsOnlyByBerth, isBootFile, MOUNT_POINTS } from "../diff/noise.ts";
import type { Entry } from "../diff/view.ts";
import { holdDirectory, isWhiteout, look, MAX_DEPTH, namesIn } from "../diff/walker/files.ts";

export const DIRECTORY = "directory";
/** Something of the image's that was deleted. */
export const WHITEOUT = "whiteout";

const LIMITS = { entries: 500_000, pathBytes: 64 << 20 };
/** Other disks get their turn after this many entries. */
const SLICE = 1000;

export interface Listed {
  /** `DIRECTORY`, `WHITEOUT`, or for any other, text that differs after each change to it. */
  stamp: string;
  inImage: boolean;
  /** Milliseconds, by the kernel's clock. A guest cannot set either. */
  changedAt: number;
  bornAt: number;
}

/** By path. The root is "". */
export type FileList = Map<string, Listed>;

export class TooManyFiles extends Error {}

function listed(stats: BigIntStats, inImage: boolean): Listed {
  const { ino, ctimeNs, size } = stats;
  const stamp = stats.isDirectory() ? DIRECTORY : isWhiteout(stats) ? WHITEOUT : `${ino} ${ctimeNs} ${size}`;
  return { stamp, inImage, changedAt: Number(stats.ctimeMs), bornAt: Number(stats.birthtimeMs) };
}

/** What was there a moment ago may be gone, or be something else. */
function unlessChanged<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (isErrno(error, "ENOENT", "ENOTDIR", "ELOOP", "EISDIR", "ENXIO", "EAGAIN")) return undefined;
    throw error;
  }
}

export async function listFiles(upper: string, image: string): Promise<FileList> {
  const list: FileList = new Map();
  let bytes = 0;

  /** `lower` is the image's directory at this path, reached through no link. */
  async function enter(path: string, at: string, lower: string | undefined, depth: number): Promise<void> {
    if (depth > MAX_DEPTH) throw new TooManyFiles(`directories are nested more than ${MAX_DEPTH} deep`);
    using directory = unlessChanged(() => holdDirectory(at));
    if (!directory) return;
    for (const name of unlessChanged(() => namesIn(directory.path)) ?? []) {
      const entry = { path: `${path}/${name}`, at: `${directory.path}/${name}` };
      const stats = MOUNT_POINTS.has(entry.path) || isBootFile(entry.path) ? undefined : look(entry.at);
      if (!stats) continue;
      const below = lower === undefined ? undefined : look(`${lower}/${name}`);
      const before: Entry | undefined = below && { ...entry, at: `${lower}/${name}`, stats: below, layer: "image" };
      if (unlessChanged(() => differsOnlyByBerth(entry.path, before, { ...entry, stats, layer: "upper" }))) continue;

      list.set(entry.path, listed(stats, below !== undefined));
      bytes += entry.path.length;
      if (list.size > LIMITS.entries || bytes > LIMITS.pathBytes)
        throw new TooManyFiles(`the disk has more than ${LIMITS.entries} files, or their paths are too long`);
      if (list.size % SLICE === 0) await new Promise(setImmediate);
      if (stats.isDirectory())
        await enter(entry.path, entry.at, below?.isDirectory() ? before?.at : undefined, depth + 1);
    }
  }

  const top = look(upper);
  if (!top) throw new Error("the disk has no upper directory");
  list.set("", listed(top, true));
  await enter("", upper, image, 0);
  return list;
}
