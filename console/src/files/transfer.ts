import type { FileInfo, Files } from "@berth/sdk";
import { BerthError } from "../api/client.ts";
import { formatSize } from "../format.ts";

/** A transfer passes through the page's memory. */
const MOST_BYTES = 512 * 2 ** 20;

function checkSize(size: number): void {
  if (size <= MOST_BYTES) return;
  const message = `the console moves files of up to ${formatSize(MOST_BYTES)}`;
  throw new BerthError("too_large", message, { hint: "`berth cp` takes any size" });
}

export async function download(files: Files, { path, name, size }: FileInfo): Promise<void> {
  checkSize(size);
  const bytes = (await files.read(path, { length: MOST_BYTES + 1 })) as Uint8Array<ArrayBuffer>;
  checkSize(bytes.length);
  // A blob has this page's origin. With this type a browser only ever saves it.
  const url = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}

export async function upload(files: Files, path: string, file: File): Promise<void> {
  checkSize(file.size);
  await files.write(path, new Uint8Array(await file.arrayBuffer()));
}

export async function isTaken(files: Files, path: string): Promise<boolean> {
  try {
    await files.stat(path);
    return true;
  } catch (error) {
    if (error instanceof BerthError && error.code === "file_not_found") return false;
    throw error;
  }
}
