// What the server asks of the walker. Paths are the host's, except `path`, which is the guest's.

import type { Comparison } from "../../interface/diff.ts";
import type { RebuildJob } from "../../rebuild/jobs.ts";

export interface Layers {
  image: string;
  disk: string | null;
}

export interface DiffJob extends Pick<Comparison, "path" | "patch" | "all"> {
  from: Layers;
  to: Layers;
  /** A btrfs transaction up to which the two disks were one. */
  sharedUntil: string | null;
  /** Not looked at. */
  except?: string[];
}

export interface Packable {
  kind: "image" | "disk";
  directory: string;
  /** For object storage: with saved memory, and sure to unpack. */
  whole?: boolean;
}

export interface UnpackJob extends Packable {
  maxBytes: number;
  /** Read-only disks to share data with. */
  like?: string[];
}

export type Job =
  | ({ job: "diff" } & DiffJob)
  | ({ job: "rebuild" } & RebuildJob)
  | { job: "survey" }
  | ({ job: "read"; path: string } & Layers)
  | ({ job: "pack" | "measure" } & Packable)
  | { job: "vet"; directory: string }
  | { job: "packVmDisk"; file: string }
  | ({ job: "unpack" } & UnpackJob);
