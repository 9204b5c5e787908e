import type { Change } from "./files.ts";
import type { Timestamp } from "./values.ts";

/** How `/root/berth.packages` was last applied. */
export interface PackageReport {
  /** `none`: there is no such file. `failed`: the lines that are not in `problems` are satisfied. */
  state: "checking" | "none" | "installing" | "satisfied" | "failed";
  /** The command that installs what was missing. */
  commandId: string | null;
  /** `line` is null for one that is about the whole file. */
  problems: { line: number | null; message: string; hint: string }[];
}

export interface RebuildSettings {
  /** By default, the newest image of the name that it has. */
  image?: string;
  /** Paths to keep besides `/root`, `/home` and Docker's data. */
  keep?: string[];
  /** Install again the apt packages that were installed by hand. On by default. */
  reinstall?: boolean;
  /** Those of them to do without. */
  skipPackages?: string[];
  /** Keys of commands that should still count as done. */
  keepKeys?: string[];
  /** Only report. The machine runs on, and nothing is installed. */
  dryRun?: boolean;
}

export interface RebuildReport {
  from: { name: string; digest: string };
  to: { name: string; digest: string };
  /** The id of the snapshot of the machine as it was. Null after a dry run. */
  undo: string | null;
  kept: string[];
  /** Those that the new image lacked, or numbered otherwise. The kept files have the new id. */
  accounts: { kind: "user" | "group"; name: string; id: number; formerId: number }[];
  packages: { reinstalled: string[]; skipped: string[]; commandId: string | null };
  /** Changes to the old image that are gone. A directory that was added stands for all in it. */
  leftBehind: Omit<Change, "patch">[];
  /** More than are listed, if there are over 1,000. */
  leftBehindCount: number;
  /** Commands under these keys will run again. */
  forgottenKeys: string[];
  createdAt: Timestamp;
}
