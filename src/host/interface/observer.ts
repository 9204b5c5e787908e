// What a host sees happen inside a machine, with no help from the guest. Times are milliseconds since the epoch.
import type { Change } from "../../contract/api/diff.ts";

/** It happened no earlier than `from`, and no later than `to`. */
export interface Period {
  from: number;
  to: number;
}

export interface ProgramReport extends Period {
  /** In the order of their first start. */
  programs: { path: string; count: number }[];
  /** All starts, with those that `programs` had no room for. */
  count: number;
  /** Why some were not seen. */
  missed: string[];
}

/** One path, or with no `change`, all that changed under a directory. */
export interface ChangedPath extends Period, Record<Change["change"], number> {
  path: string;
  change?: Change["change"];
}

export interface SurveyRequest {
  diskId: string;
  imageDigest: string;
  /** Of the survey to compare with, or 0. A survey can be asked for again until the one after it has been. */
  mark: number;
  /** What the first survey compares with, if the disk is a copy of it. */
  snapshotId: string | null;
  /** When that survey began, or the disk's first boot. */
  since: number;
}

export interface Survey {
  mark: number;
  /** Few, however many files changed. */
  changes: ChangedPath[];
  /** Why changes cannot be told. It is said once, not by each survey. */
  missed?: string;
  tookMs: number;
}

export interface HostObserver {
  /** The machines that have a report to take. */
  reporting(): Promise<string[]>;
  /** What started since the last call, up to this instant. */
  takePrograms(machineId: string): Promise<ProgramReport | undefined>;
  /** Differs within about half a minute of any write to the disk. Undefined if it is gone. */
  diskVersion(diskId: string): Promise<string | undefined>;
  /** Undefined if the disk is gone. */
  survey(request: SurveyRequest): Promise<Survey | undefined>;
  /** Until `release`, the disk can be surveyed even if it is removed. */
  retain(diskId: string): Promise<void>;
  release(diskId: string): Promise<void>;
  /** The disks for which a list of files is stored, and the bytes of those lists. */
  surveyed(): Promise<string[]>;
  bytes(): Promise<number>;
  forget(diskId: string): Promise<void>;
}
