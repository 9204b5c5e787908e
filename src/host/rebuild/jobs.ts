// What a rebuild asks of the walker.
import type { Layers } from "../diff/walker/jobs.ts";

export interface MoveJob {
  from: Layers;
  to: { image: string; disk: string };
  kept: string[];
}

export type RebuildJob =
  | { step: "findKept"; from: Layers; named: string[] }
  | ({ step: "carryOver"; users: string[] } & MoveJob)
  | ({ step: "leftBehind" } & MoveJob);
