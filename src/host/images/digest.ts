import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, open, readdir, readlink } from "node:fs/promises";
import { attributesOf, terminated } from "../diff/walker/files.ts";

const SLASH = Buffer.from("/");
const READ_BYTES = 1 << 20;
const FILES_AT_ONCE = 16;

/** Each extended attribute's name and value, in order of name. */
function attributes(path: Buffer): Buffer[] {
  return attributesOf(path.toString("latin1")).flatMap(([name, value]) => [terminated(name), value]);
}

/** Each part goes in behind its length, so that no two lists hash alike. */
function hashParts(parts: Buffer[]): Buffer {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest();
}

async function hashFile(path: Buffer, size: number): Promise<Buffer> {
  const hash = createHash("sha256");
  const buffer = Buffer.allocUnsafe(Math.min(size, READ_BYTES));
  await using file = await open(path);
  for (let done = 0; done < size; ) {
    const { bytesRead } = await file.read(buffer);
    if (bytesRead === 0) throw new Error(`${path.toString()} shrank while it was read`);
    hash.update(buffer.subarray(0, bytesRead));
    done += bytesRead;
  }
  return hash.digest();
}

/**
 * A SHA-256 over a tree's names, types, modes, owners, extended attributes, link targets, device numbers and contents.
 * Times and inode numbers are left out, so a faithful copy has the same digest. It follows no link.
 */
export async function digestTree(root: string): Promise<{ digest: string; bytes: number }> {
  const counted = new Set<number>();
  /** A file is read once, however many names it has. */
  const linked = new Map<number, Promise<Buffer>>();
  let bytes = 0;

  async function content(path: Buffer, stats: Stats): Promise<Buffer> {
    if (stats.isDirectory()) return hashDirectory(path);
    if (stats.isSymbolicLink()) return readlink(path, "buffer");
    if (!stats.isFile()) return Buffer.from(String(stats.rdev));
    if (!counted.has(stats.ino)) bytes += stats.size;
    counted.add(stats.ino);
    const hash = linked.get(stats.ino) ?? hashFile(path, stats.size);
    if (stats.nlink > 1) linked.set(stats.ino, hash);
    return hash;
  }

  async function hashEntry(path: Buffer): Promise<Buffer> {
    const stats = await lstat(path);
    const header = Buffer.from(`1 ${stats.mode} ${stats.uid} ${stats.gid}`);
    return hashParts([header, await content(path, stats), ...attributes(path)]);
  }

  async function hashDirectory(path: Buffer): Promise<Buffer> {
    const entries = await readdir(path, { encoding: "buffer", withFileTypes: true });
    entries.sort((a, b) => Buffer.compare(a.name, b.name));
    const hashes: Buffer[] = [];
    let batch: Promise<Buffer>[] = [];
    for (const [index, entry] of entries.entries()) {
      batch.push(hashEntry(Buffer.concat([path, SLASH, entry.name])).then((hash) => hashParts([entry.name, hash])));
      // One directory at a time keeps the number of open files small.
      if (entry.isDirectory() || batch.length === FILES_AT_ONCE || index === entries.length - 1) {
        hashes.push(...(await Promise.all(batch)));
        batch = [];
      }
    }
    return hashParts(hashes);
  }

  const digest = (await hashEntry(Buffer.from(root))).toString("hex");
  return { digest, bytes };
}
