import type { Lineage, Snapshot, SnapshotReference } from "./types/snapshots.ts";
import type { CallOptions, LabelFilter, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { collect, decodeText } from "./wire/bytes.ts";
import { labelQuery } from "./wire/target.ts";

export interface SnapshotFilter extends CallOptions {
  /** A machine's name or id. */
  machine?: string;
  labels?: LabelFilter;
}

/** To take one, see `Machine.snapshot`; to start from one, `machines.create({ from })`. */
export interface Snapshots {
  /** Oldest first. */
  list(filter?: SnapshotFilter): Listing<Snapshot>;
  get(snapshot: SnapshotReference, options?: CallOptions): Promise<Snapshot>;
  /** Whatever was made from it is unharmed. */
  delete(snapshot: SnapshotReference, options?: CallOptions): Promise<void>;
  /** Reads a file out of a snapshot without starting it. */
  read(snapshot: SnapshotReference, path: string, options?: CallOptions): Promise<Uint8Array>;
  readText(snapshot: SnapshotReference, path: string, options?: CallOptions): Promise<string>;
  stream(snapshot: SnapshotReference, path: string, options?: CallOptions): AsyncGenerator<Uint8Array>;
  /** Saves one file of a snapshot as `local`, which appears only once it is whole. */
  download(snapshot: SnapshotReference, path: string, local: string, options?: CallOptions): Promise<void>;
  /** The family tree of one machine, or of all. */
  lineage(options?: { machine?: string } & CallOptions): Promise<Lineage>;
}

export function snapshotId(snapshot: SnapshotReference): string {
  return typeof snapshot === "string" ? snapshot : snapshot.id;
}

export function snapshotsOf(api: Api): Snapshots {
  const about = (snapshot: SnapshotReference, { signal }: CallOptions = {}, path?: string) => ({
    params: { snapshot: snapshotId(snapshot) },
    query: { path },
    signal,
  });
  const snapshots: Snapshots = {
    list: ({ machine, labels, signal } = {}) =>
      api.list("listSnapshots", { query: { machine, label: labelQuery(labels) }, signal }),
    get: (snapshot, options) => api.json("getSnapshot", about(snapshot, options)),
    delete: (snapshot, options) => api.json("deleteSnapshot", about(snapshot, options)),
    read: (snapshot, path, options) => api.download("readSnapshotFile", about(snapshot, options, path), collect),
    readText: async (snapshot, path, options) => decodeText(await snapshots.read(snapshot, path, options)),
    stream: (snapshot, path, options) => api.bytes("readSnapshotFile", about(snapshot, options, path)),
    async download(snapshot, path, local, options) {
      const { saveLocal } = await import("./local/disk.ts");
      const call = about(snapshot, options, path);
      // The API does not tell the file's mode, and it may be a secret.
      await saveLocal(local, { mode: 0o600 }, (write) => api.download("readSnapshotFile", call, write));
    },
    lineage: ({ machine, signal } = {}) => api.json("getLineage", { query: { machine }, signal }),
  };
  return snapshots;
}
