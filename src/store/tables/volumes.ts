import type { Json } from "../json.ts";
import type { ObjectTable } from "../tables.ts";

/** A mount as it was written, with what that stood for when the machine was made. */
export type StoredMount = { source: string; path: string; readOnly: boolean } & (
  | { kind: "volume"; volumeId: string }
  | { kind: "bucket"; secret: string }
  | { kind: "repository"; url: string; commit: string }
);

export interface MountsColumn {
  /** Null if it has none. They never change. */
  mounts: Json<StoredMount[]> | null;
}

export interface VolumeTables {
  volumes: ObjectTable & {
    projectId: string;
    name: string;
    /** Bytes. */
    size: number;
    /** In a fleet, the host of the first machine that mounted it. */
    hostId: string | null;
    /** Until then a host may make it. Afterwards, one that is missing is a fault. */
    firstMountedAt: number | null;
  };
  /** Keeps a volume from being deleted until the last of these machines is gone. */
  volumeMounts: { volumeId: string; machineId: string };
}
