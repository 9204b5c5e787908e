import { BerthError } from "../../src/contract/errors.ts";
import { messageOf } from "../../src/lib/system-errors.ts";

/** Says what went wrong, and returns the exit code. */
export function reportFailure(error: unknown): number {
  if (error instanceof SuppressedError) return Math.max(...[error.suppressed, error.error].map(reportFailure));
  process.stderr.write(`error: ${messageOf(error)}\n${error instanceof BerthError ? `hint: ${error.hint}\n` : ""}`);
  return 1;
}
