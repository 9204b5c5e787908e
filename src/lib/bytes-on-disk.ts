import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "./system-errors.ts";

/** What a small tree of Berth's own takes on disk. It need not exist, and may change meanwhile. */
export async function bytesOnDisk(path: string): Promise<number> {
  const entry = await unless("ENOENT", lstat(path));
  const names = entry?.isDirectory() ? await unless("ENOENT", readdir(path)) : undefined;
  const inside = await Promise.all((names ?? []).map((name) => bytesOnDisk(join(path, name))));
  return inside.reduce((sum, bytes) => sum + bytes, (entry?.blocks ?? 0) * 512);
}
