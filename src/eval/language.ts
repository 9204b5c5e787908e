import type { EvalJob, EvalLimit } from "../contract/eval.ts";
import type { Requester } from "./network.ts";
import type { Print } from "./report.ts";
import type { Files } from "./workspace.ts";

export interface Surroundings {
  job: EvalJob;
  files: Files;
  print: Print;
  request: Requester;
}

export type Ending = { exitCode: number; json?: string | undefined; files: Files } | { limit: EvalLimit };

/** A language that is loaded and warm, and waits for its one job. */
export type Runner = (surroundings: Surroundings) => Promise<Ending>;
