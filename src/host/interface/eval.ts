import type { EvalResult } from "../../contract/api/eval.ts";
import type { EvalJob, EvalLimit } from "../../contract/eval.ts";
import type { Policy } from "../../contract/network/policy.ts";

export interface EvalOutcome
  extends Pick<EvalResult, "stdout" | "stderr" | "truncated" | "value" | "files" | "deleted"> {
  /** Its exit code, or the limit that ended it. */
  end: number | EvalLimit;
}

export interface HostEval {
  /** With a `policy` it is linked to the gateway, which reports its decisions under `id`. */
  run(job: EvalJob & { id: string; policy?: Policy | undefined }, signal: AbortSignal): Promise<EvalOutcome>;
}
