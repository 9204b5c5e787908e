import { BerthError } from "../../contract/errors.ts";
import { isErrno } from "../../lib/system-errors.ts";
import { carryOver } from "./carry-over.ts";
import type { RebuildJob } from "./jobs.ts";
import { findKept } from "./kept-paths.ts";
import { listLeftBehind } from "./left-behind.ts";

/** Runs in the walker. The result goes to the server as JSON. */
export function performStep(job: RebuildJob): unknown {
  if (job.step === "findKept") return findKept(job.from, job.named);
  if (job.step === "leftBehind") return listLeftBehind(job);
  try {
    return carryOver(job);
  } catch (error) {
    if (!isErrno(error, "EDQUOT", "ENOSPC")) throw error;
    throw new BerthError("disk_full", "there is no room on its disk", { hint: "`berth df` shows where the space is" });
  }
}
