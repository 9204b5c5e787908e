import type { OffloadResult } from "./types/objects.ts";
import type { PruneResult, StorageReport } from "./types/storage.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

/** The host's disk space. All but `offload` is for the operator. */
export interface Storage {
  /** Where the space is, and what can be freed. */
  report(options?: CallOptions): Promise<StorageReport>;
  /** Frees what has expired or is unused. With `leftovers`, also data that the database does not know. */
  prune(options?: { dryRun?: boolean; leftovers?: boolean } & CallOptions): Promise<PruneResult>;
  /** Keeps an archived machine with its snapshots, or one snapshot, in object storage alone until it is next needed. */
  offload(what: ({ machine: string } | { snapshot: string }) & CallOptions): Promise<OffloadResult>;
}

export function storageOf(api: Api): Storage {
  return {
    report: ({ signal } = {}) => api.json("getStorage", { signal }),
    prune: ({ signal, ...json } = {}) => api.json("pruneStorage", { json, signal }),
    offload: ({ signal, ...json }) => api.json("offload", { json, signal }),
  };
}
