import type { ByteStream } from "./guest.ts";
import type { DiskRef } from "./storage.ts";

/** An export that is being read. Call `readImage` or `skipImage`, and then `readDisk`. */
export interface Arrival extends AsyncDisposable {
  /** It matches its checksum. What it says is for the caller to judge. */
  manifest: unknown;
  /** Adds the image as an imported one, if it matches `digest`. It may take up to `maxBytes`. */
  readImage(image: { name: string; digest: string; maxBytes: number }): Promise<void>;
  skipImage(options: { maxBytes: number }): Promise<void>;
  /** Fills an empty disk, reads the file to its end, and resolves when all is durable. After a failure, remove the disk. */
  readDisk(disk: DiskRef, options: { maxBytes: number }): Promise<void>;
}

export interface HostExports {
  /** What a snapshot's files will take on arrival, as `readDisk` counts it. */
  measure(snapshotId: string, signal?: AbortSignal): Promise<number>;
  write(content: { manifest: object; imageDigest: string; snapshotId: string }, signal?: AbortSignal): ByteStream;
  /** Reads as far as the manifest. Whatever is wrong with the file, then or later, is `invalid_archive`. */
  open(file: ByteStream, signal?: AbortSignal): Promise<Arrival>;
}
