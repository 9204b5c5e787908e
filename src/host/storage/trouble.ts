// Whether machines can safely write, and putting the pool right when they cannot.
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import { ballastBytes } from "./ballast.ts";
import { marks } from "./growth.ts";
import { isReadOnly } from "./loop-file.ts";
import { hostFree, type PoolSettings } from "./pool.ts";

export const HOST_DISK_FULL = "the host's disk is full";
export const POOL_READ_ONLY = "the storage pool has turned read-only";

export interface DiskCondition {
  readOnly: boolean;
  /** `tight` is between the marks: enough to go on, and too little to begin again. */
  room: "enough" | "tight" | "none";
  /** What must be freed on the host before paused machines go on. */
  lacking: number;
}

export async function examineDisk(home: Home, settings: PoolSettings): Promise<DiskCondition> {
  const readOnly = await isReadOnly(settings.directory ?? home.poolMount);
  // A pool that is a directory has no disk under it that it cannot see.
  if (settings.directory) return { readOnly, room: "enough", lacking: 0 };
  const { pauseBelow, resumeAt } = marks(settings);
  const free = await hostFree(home);
  const lacking = Math.max(0, resumeAt - free - (await ballastBytes(home)));
  return { readOnly, room: free < pauseBelow ? "none" : lacking > 0 ? "tight" : "enough", lacking };
}

export function explainTrouble({ readOnly, lacking }: DiskCondition, settings: PoolSettings): BerthError {
  const what = readOnly ? `${POOL_READ_ONLY}, as it does when the disk under it fills or fails` : HOST_DISK_FULL;
  const outcome = readOnly ? "mounts the pool again and restarts them" : "resumes them";
  const first = lacking > 0 ? `free ${formatSize(lacking)} on the disk that holds Berth's home` : "wait a moment";
  return new BerthError("disk_full", `${what}, so machines are paused`, {
    hint: settings.directory
      ? "run `sudo berth down`, mend and mount the pool's file system again, and start the server"
      : `${first}; Berth then ${outcome} by itself`,
  });
}
