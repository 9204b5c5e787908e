import type { DiskRef } from "./storage.ts";

/** An upload's objects are under `folder/id/`. `folder` is an s3:// address. */
export interface UploadPlace {
  folder: string;
  id: string;
}

/** Nothing is read from an upload that does not lead back to this checksum. */
export interface UploadRef extends UploadPlace {
  checksum: string;
}

export interface Uploaded {
  checksum: string;
  /** Its size unpacked. */
  bytes: number;
  /** What it added to the store. */
  sent: number;
  /** The packs that it needs, by the id of the upload that wrote them. */
  packs: Record<string, string[]>;
}

export type UploadSource = { kind: "image"; digest: string } | { kind: "snapshot"; snapshotId: string };

/** Data that arrives counts against `machineId`, and shares what it can with those of `like` that are on the host. */
interface Stowage {
  machineId: string;
  like: { snapshotIds: string[]; diskIds: string[] };
}

export type FetchTarget =
  | { kind: "image"; digest: string; name: string }
  | ({ kind: "snapshot"; snapshotId: string; machineIsGone: boolean } & Stowage)
  | ({ kind: "disk" } & DiskRef & Stowage);

/**
 * Object storage. Bytes go straight between the host and the store. A store that does not answer is `unavailable`, one
 * that refuses is `permission_denied`, and an object that is missing or damaged is `invalid_archive`. Each call may be repeated.
 */
export interface HostObjects {
  /** Sends what `bases`, which are in the same folder, do not hold. It resolves when all that it sent has been read back. */
  upload(job: UploadPlace & { source: UploadSource; bases: UploadRef[] }, signal?: AbortSignal): Promise<Uploaded>;
  /** All or nothing, and durable. An image or snapshot that is there is left alone; a disk that is there is replaced. */
  fetch(job: { upload: UploadRef; into: FetchTarget }, signal?: AbortSignal): Promise<void>;
  /** Reads all of it against its checksums. */
  verify(upload: UploadRef, signal?: AbortSignal): Promise<void>;
  /** Whether the host has the disk, and it holds anything other than the upload does. It reads all of the disk. */
  differs(job: { upload: UploadRef; disk: DiskRef }, signal?: AbortSignal): Promise<boolean>;
  /** Deletes the objects that these uploads wrote, but for the packs in `keep`. */
  remove(uploads: (UploadPlace & { keep: string[] })[], signal?: AbortSignal): Promise<void>;
}
