// The tar library only encodes headers here. Its own packer (7.5) never finishes the tree in unpack.test.ts.
import * as fs from "node:fs";
import { join } from "node:path";
import { Header, type HeaderData, Pax } from "tar";
import { BerthError } from "../errors.ts";
import type { ByteStream } from "../types/values.ts";
import { localError } from "./disk.ts";

const BLOCK = 512;
const BATCH_BYTES = 256 * 1024;
const END = Buffer.alloc(2 * BLOCK);

interface PackOptions {
  /** In place of each entry's own. */
  time?: Date;
  /** Asked of each path, from the directory. */
  skips?: (path: string) => boolean;
}

/**
 * A directory's contents, with names relative to it and no owners. Devices, pipes and sockets are left out.
 * A file that cannot be read fails the whole stream.
 */
export async function* packTree(directory: string, options: PackOptions = {}): ByteStream {
  let batch: Uint8Array[] = [];
  let batched = 0;
  try {
    for (const piece of entriesUnder(fs.realpathSync(directory), ".", new Map(), options)) {
      batch.push(piece);
      batched += piece.length;
      if (batched < BATCH_BYTES) continue;
      yield Buffer.concat(batch);
      batch = [];
      batched = 0;
    }
  } catch (error) {
    throw localError(error, `read ${(error as NodeJS.ErrnoException).path ?? directory}`);
  }
  yield Buffer.concat([...batch, END]);
}

/** An archive of one symbolic link. */
export function packLink(name: string, target: string): Uint8Array {
  const link = headerOf({ type: "SymbolicLink", path: name, linkpath: target, mode: 0o777, mtime: new Date() });
  return Buffer.concat([link, END]);
}

/** `firstNames` holds, for each file with several names, the one that its content went under. */
function* entriesUnder(
  path: string,
  name: string,
  firstNames: Map<string, string>,
  options: PackOptions,
): Generator<Uint8Array> {
  if (name !== "." && options.skips?.(name.slice(2))) return;
  if (name.includes("\uFFFD") && !fs.lstatSync(path, { throwIfNoEntry: false })) {
    throw new BerthError("local_file", `cannot copy ${path}: its name is not UTF-8`, {
      hint: "rename it, or send the tree as a tar stream",
    });
  }
  const found = fs.lstatSync(path, { bigint: true });
  const entry = { path: name, mode: Number(found.mode) & 0o7777, mtime: options.time ?? found.mtime };
  if (found.isDirectory()) {
    yield headerOf({ ...entry, type: "Directory", path: `${name}/` });
    for (const child of fs.readdirSync(path).sort())
      yield* entriesUnder(join(path, child), `${name}/${child}`, firstNames, options);
  } else if (found.isSymbolicLink()) {
    yield headerOf({ ...entry, type: "SymbolicLink", linkpath: fs.readlinkSync(path) });
  } else if (found.isFile()) {
    const inode = `${found.dev}:${found.ino}`;
    const linkpath = firstNames.get(inode);
    if (linkpath) return yield headerOf({ ...entry, type: "Link", linkpath });
    if (found.nlink > 1) firstNames.set(inode, name);
    const size = Number(found.size);
    yield headerOf({ ...entry, type: "File", size });
    yield* contentOf(path, size);
  }
}

function* contentOf(path: string, size: number): Generator<Uint8Array> {
  const fd = fs.openSync(path, "r");
  try {
    for (let left = size; left > 0; ) {
      const buffer = Buffer.allocUnsafe(Math.min(left, BATCH_BYTES));
      const read = fs.readSync(fd, buffer);
      if (read === 0) {
        throw new BerthError("local_file", `${path} shrank while it was being read`, { hint: "copy it again" });
      }
      left -= read;
      yield buffer.subarray(0, read);
    }
  } finally {
    fs.closeSync(fd);
  }
  yield END.subarray(0, (BLOCK - (size % BLOCK)) % BLOCK);
}

function headerOf(entry: HeaderData): Uint8Array {
  const block = Buffer.alloc(BLOCK);
  const overflows = new Header({ uid: 0, gid: 0, size: 0, ...entry }).encode(block);
  const { path, linkpath, size } = entry;
  return overflows ? Buffer.concat([new Pax({ path, linkpath, size }).encode(), block]) : block;
}
