// Files in the pool that several VMs stand on: an image or the guest's tools as a disk, and saved memory.
// Each is made when it is first needed, and can be made again, so none is backed up.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { type FileHandle, mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Home } from "../../../lib/home.ts";
import { unless } from "../../../lib/system-errors.ts";
import { createTurns } from "../../../lib/turns.ts";
import { openImages } from "../../images/store.ts";
import { bootsDirectory } from "../../machines/boot-record.ts";
import { formatReadOnly } from "./format.ts";
import { readVmRecord } from "./vm-record.ts";

export const SHARED_FILES = "vm-files";
/** A set-up, which is another process, may be writing a younger one. */
const ABANDONED_MS = 3_600_000;

const turns = createTurns();

export function openShared(poolRoot: string, name: string, make: (file: string) => Promise<void>): Promise<FileHandle> {
  const path = join(poolRoot, SHARED_FILES, name);
  return turns.take(path, async () => {
    const present = await unless("ENOENT", open(path));
    if (present) return present;
    await mkdir(join(poolRoot, SHARED_FILES), { recursive: true, mode: 0o700 });
    const draft = join(poolRoot, SHARED_FILES, `draft-${randomBytes(8).toString("hex")}`);
    try {
      await make(draft);
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
    return await open(path);
  });
}

/** `directory` never changes, and its name stands for its content. */
export function openAsDisk(poolRoot: string, kind: "image" | "tools", directory: string): Promise<FileHandle> {
  return openShared(poolRoot, `${kind}-${basename(directory)}`, (file) => formatReadOnly(file, directory));
}

/** A VM that has one of these open keeps it for as long as it runs. */
export async function removeUnusedVmFiles(home: Home, poolRoot: string): Promise<void> {
  const directory = join(poolRoot, SHARED_FILES);
  for (const name of (await unless("ENOENT", readdir(directory))) ?? []) {
    const path = join(directory, name);
    const [, kind, key = ""] = /^(\w+)-(.*)$/.exec(name) ?? [];
    const isUsed = async (): Promise<boolean> => {
      if (kind === "image") return existsSync(openImages(poolRoot).rootOf(key));
      if (kind === "tools") return existsSync(join(home.guestTools, key));
      if (kind !== "memory") return Date.now() - ((await unless("ENOENT", stat(path)))?.ctimeMs ?? 0) < ABANDONED_MS;
      const boots = await readdir(bootsDirectory(home));
      return boots.some((id) => readVmRecord(join(bootsDirectory(home), id))?.memoryBase?.id === key);
    };
    if (!turns.busy(path))
      await turns.take(path, async () => ((await isUsed()) ? undefined : rm(path, { force: true })));
  }
}
