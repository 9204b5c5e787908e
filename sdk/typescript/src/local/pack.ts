import { realpath } from "node:fs/promises";
import { create, Header, Pax } from "tar";
import type { ByteStream } from "../types/values.ts";
import { localError } from "./disk.ts";

const BLOCK = 512;

/** A directory's contents, with names relative to it. A file that cannot be read fails the whole stream. */
export async function* packTree(directory: string): ByteStream {
  try {
    yield* create({ cwd: await realpath(directory), strict: true, maxReadSize: 256 * 1024 }, ["."]);
  } catch (error) {
    throw localError(error, `read ${(error as NodeJS.ErrnoException).path ?? directory}`);
  }
}

/** An archive of one symbolic link. */
export function packLink(name: string, target: string): Uint8Array {
  const entry = { path: name, linkpath: target };
  const block = Buffer.alloc(BLOCK);
  const tooLong = new Header({ ...entry, type: "SymbolicLink", mode: 0o777, size: 0, mtime: new Date() }).encode(block);
  return Buffer.concat([...(tooLong ? [new Pax(entry).encode()] : []), block, Buffer.alloc(2 * BLOCK)]);
}
