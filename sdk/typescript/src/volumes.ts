import type { CallOptions, Listing } from "./types/values.ts";
import type { NewVolume, Volume } from "./types/volumes.ts";
import type { Api } from "./wire/api.ts";

/** Storage that outlives machines, and that they can share. */
export interface Volumes {
  /**
   * @example
   * await berth.volumes.create({ name: "data", size: "50G" });
   * await berth.machines.create({ mounts: ["data:/data"] });
   */
  create(options: NewVolume & CallOptions): Promise<Volume>;
  list(options?: CallOptions): Listing<Volume>;
  /** Deletes it with all its files. It throws `in_use` while a machine mounts it. */
  delete(volume: string, options?: CallOptions): Promise<void>;
}

export function volumesOf(api: Api): Volumes {
  return {
    create: ({ signal, ...json }) => api.json("createVolume", { json, signal }),
    list: ({ signal } = {}) => api.list("listVolumes", { signal }),
    delete: (volume, { signal } = {}) => api.json("deleteVolume", { params: { volume }, signal }),
  };
}
