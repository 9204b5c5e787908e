import { lstat, mkdir, readlink, rename, rm, stat, symlink } from "node:fs/promises";
import { dirname, posix } from "node:path";
import type { FileOptions, Files, TransferOptions } from "../files.ts";
import type { FileInfo } from "../types/files.ts";
import type { ByteStream } from "../types/values.ts";
import { draftFor, locally, saveLocal, sourceAt } from "./disk.ts";

export async function upload(files: Files, ends: { local: string; path: string }, options: TransferOptions = {}) {
  const { local, path } = ends;
  const { follow = true, ...rest } = options;
  const found = await locally(`read ${local}`, () => (follow ? stat(local) : lstat(local)));
  if (found.isSymbolicLink()) return makeLink(files, { target: await readlink(local), path }, rest);
  if (found.isDirectory()) {
    const { packTree } = await import("./pack.ts");
    return files.writeTree(path, () => packTree(local), rest);
  }
  await files.write(path, await sourceAt(local), { ...rest, mode: found.isFile() ? found.mode & 0o7777 : undefined });
}

export async function makeLink(files: Files, link: { target: string; path: string }, options?: FileOptions) {
  const { packLink } = await import("./pack.ts");
  await files.writeTree(posix.dirname(link.path), packLink(posix.basename(link.path), link.target), options);
}

export async function download(source: {
  info: FileInfo;
  local: string;
  /** Calls `consume` with a file's bytes or a directory's tar, and again if the connection drops. */
  fetch<Value>(consume: (body: ByteStream) => Promise<Value>): Promise<Value>;
}): Promise<{ skipped: string[] }> {
  const { info, local } = source;
  await locally(`write ${local}`, () => mkdir(dirname(local), { recursive: true }));
  if (info.type === "directory") {
    const { unpackTree } = await import("./unpack.ts");
    return source.fetch((tar) => unpackTree(tar, local));
  }
  const { target } = info;
  if (info.type === "symlink" && target !== null) await locally(`write ${local}`, () => saveLink(target, local));
  else {
    const attributes = { mode: info.mode & 0o777, modifiedAt: new Date(info.modifiedAt) };
    await saveLocal(local, attributes, (write) => source.fetch(write));
  }
  return { skipped: [] };
}

async function saveLink(target: string, path: string): Promise<void> {
  const draft = draftFor(path);
  try {
    await symlink(target, draft);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
