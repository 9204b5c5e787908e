// Lets a tree that is being unpacked share data with its relatives in the pool. A file starts as a clone of its namesake,
// and only the blocks that differ are written. The relatives are read-only, and no link in them is followed.
import { readSync, writeSync } from "node:fs";
import { isErrno } from "../../lib/system-errors.ts";
import { type Held, holdDirectory, holdFile, look } from "../diff/walker/files.ts";
import { bindSync } from "../linux/libc.ts";

const ioctl = bindSync("int ioctl(int fd, ulong request, long argument)");
const fallocate = bindSync("int fallocate(int fd, int mode, int64_t offset, int64_t length)");
const FICLONE = 0x40049409;
const PUNCH_HOLE = 3;
const BLOCK = 4096;

/** The directories among these paths, held open until `held` is disposed. */
export function holdRelatives(held: DisposableStack, paths: string[]): Held[] {
  return paths.filter((path) => look(path)?.isDirectory()).map((path) => held.use(holdDirectory(path)));
}

/** Makes an empty file a clone of whichever of `paths` is most like it, if any is a file. */
export function cloneRelative(fd: number, paths: string[], wanted: { size: number; mtime: [number, number] }): boolean {
  if (wanted.size < BLOCK) return false;
  const mtimeNs = BigInt(wanted.mtime[0]) * 1_000_000_000n + BigInt(wanted.mtime[1]);
  const files = paths.map((path) => ({ path, stats: look(path) })).filter(({ stats }) => stats?.isFile());
  const best = files.find(({ stats }) => stats?.mtimeNs === mtimeNs) ?? files[0];
  if (!best) return false;
  using source = holdFile(best.path);
  try {
    ioctl("cloning a file", fd, FICLONE, source.fd);
    return true;
  } catch (error) {
    // Only one of the two is written in place.
    if (isErrno(error, "EINVAL")) return false;
    throw error;
  }
}

export function punchHole(fd: number, start: number, end: number): void {
  if (end > start) fallocate("making a hole", fd, PUNCH_HOLE, start, end - start);
}

export function writeAt(fd: number, piece: Buffer, position: number): void {
  for (let done = 0; done < piece.length; ) done += writeSync(fd, piece, done, undefined, position + done);
}

export function writeDifferences(fd: number, piece: Buffer, position: number): void {
  const old = Buffer.alloc(piece.length);
  readSync(fd, old, 0, old.length, position);
  let from = 0;
  for (let at = 0; at < piece.length; ) {
    const end = Math.min(piece.length, at + BLOCK - ((position + at) % BLOCK));
    if (piece.compare(old, at, end, at, end) === 0) {
      writeAt(fd, piece.subarray(from, at), position + from);
      from = end;
    }
    at = end;
  }
  writeAt(fd, piece.subarray(from), position + from);
}
