import type { PruneResult, StorageReport } from "./types/storage.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

/** The host's disk space. For the operator. */
export interface Storage {
  /** Where the space is, and what can be freed. */
  report(options?: CallOptions): Promise<StorageReport>;
  /** Frees what has expired or is unused. */
  prune(options?: { dryRun?: boolean } & CallOptions): Promise<PruneResult>;
}

export function storageOf(api: Api): Storage {
  return {
    report: ({ signal } = {}) => api.json("getStorage", { signal }),
    prune: ({ signal, ...json } = {}) => api.json("pruneStorage", { json, signal }),
  };
}
