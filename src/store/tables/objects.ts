import type { Generated } from "kysely";
import type { Json } from "../json.ts";
import type { Bit, ObjectTable } from "../tables.ts";

/** A snapshot or an image in object storage, or on its way there. */
interface UploadTable extends ObjectTable {
  kind: "image" | "snapshot";
  /** An image's digest, or a snapshot's id. */
  subject: string;
  /** An image's name. */
  name: string | null;
  /** The s3:// address that its objects are under. */
  folder: string;
  /** Set once all that it sent has been read back. */
  checksum: string | null;
  bytes: Generated<number>;
  sent: Generated<number>;
  /** It may share a damaged object, so no new upload draws on it. */
  suspect: Generated<Bit>;
  /** Since when nothing has needed it. */
  retiredAt: number | null;
  /** Raised whenever some of its objects may have lost their last user. */
  unswept: Generated<number>;
}

export interface ObjectTables {
  uploads: UploadTable;
  /** Which packs of `ownerId` an upload needs, or may come to need while it is under way. */
  uploadPacks: { uploadId: string; ownerId: string; packs: Json<string[]> };
  /** At most one row. Its id is in the address of all that this database uploads, and a restore gives it a new one. */
  objectStores: { id: string };
}

export interface SnapshotUploadColumns {
  uploadId: string | null;
  /** No host has a copy. */
  dropped: Generated<Bit>;
  /** For a back-up: the disk that it is of, and if that was at rest, a colon and its generation. */
  ofDisk: string | null;
  uploadError: string | null;
  /** After a failure, no upload or drop is tried before this. */
  uploadRetryAt: Generated<number>;
}

/** Of its latest back-up. It holds that upload itself, so deleting the snapshot cannot cost it its disk. */
export interface MachineUploadColumns {
  uploadId: string | null;
  /** That snapshot's `ofDisk`. */
  uploadOf: string | null;
  /** When that snapshot was taken. */
  uploadAsOf: number | null;
  /** If this is its `diskId`, no host has its disk. */
  droppedDiskId: string | null;
  fetchedAt: Generated<number>;
  uploadError: string | null;
  uploadRetryAt: Generated<number>;
}
