import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import { flush } from "../storage/btrfs.ts";

export const MANIFEST = "manifest.json";
export const CHUNKS = "chunks";

/** Where a back-up is kept. Paths are relative to it. */
export interface Place {
  /** For people. */
  name: string;
  read(path: string): Promise<Buffer | undefined>;
  hasChunk(path: string): Promise<boolean>;
  /** Whole or not at all. */
  writeChunk(path: string, bytes: Buffer): Promise<void>;
  /** Removes whatever is among the chunks and has another name. */
  keepChunks(names: ReadonlySet<string>): Promise<void>;
  /** All that was written is durable before the manifest is, and the manifest before this resolves. */
  commit(manifest: Buffer): Promise<void>;
}

export function inDirectory(directory: string): Place {
  return {
    name: directory,
    read: (path) => unless(["ENOENT", "ENOTDIR"], readFile(join(directory, path))),
    hasChunk: async (path) => Boolean((await unless("ENOENT", stat(join(directory, path))))?.size),
    async writeChunk(path, bytes) {
      const file = join(directory, path);
      await mkdir(dirname(file), { recursive: true, mode: 0o700 });
      await writeFile(`${file}.tmp`, bytes, { mode: 0o600 });
      await rename(`${file}.tmp`, file);
    },
    async keepChunks(names) {
      const root = join(directory, CHUNKS);
      for (const group of await readdir(root, { withFileTypes: true })) {
        for (const name of group.isDirectory() ? await readdir(join(root, group.name)) : []) {
          if (!names.has(name)) await rm(join(root, group.name, name), { force: true });
        }
      }
    },
    async commit(manifest) {
      const draft = join(directory, `${MANIFEST}.new`);
      await writeFile(draft, manifest, { mode: 0o600, flush: true });
      await flush(directory);
      await rename(draft, join(directory, MANIFEST));
      await flush(directory);
    },
  };
}
