// The server's side of the walker.
import { BerthError, type ErrorCode } from "../../../contract/errors.ts";
import { type StreamOptions, streamThrough } from "../../linux/stream-through.ts";
import type { Job } from "./jobs.ts";

const WALKERS_AT_ONCE = 64;
const REFUSED = 3;

export type Walker = (job: Job, options?: StreamOptions) => AsyncGenerator<Buffer>;

/** How a program tells of an error that is for the user. */
export function refuse({ code, message, hint }: BerthError): void {
  process.stderr.write(`\n${JSON.stringify({ code, message, hint })}`);
  process.exitCode = REFUSED;
}

export function explainRefusal({ code, said }: { code: number | null; said: string }): Error {
  if (code !== REFUSED) return new Error(`the walker failed (exit ${code}): ${said}`);
  const refusal = JSON.parse(said.slice(said.lastIndexOf("\n") + 1)) as {
    code: ErrorCode;
    message: string;
    hint: string;
  };
  return new BerthError(refusal.code, refusal.message, { hint: refusal.hint });
}

/** `program` is the built walker.js. */
export function createWalker(program: string): Walker {
  let running = 0;
  return async function* walk(job, options) {
    if (running >= WALKERS_AT_ONCE) {
      throw new BerthError("no_capacity", `the host is busy with ${running} diffs, exports and reads of snapshots`, {
        hint: "try again in a moment",
      });
    }
    running++;
    try {
      // A small young generation keeps its memory flat; the stack is for the deepest tree that it accepts.
      const flags = ["--max-semi-space-size=4", "--stack-size=4000"];
      yield* streamThrough(process.execPath, [...flags, program, JSON.stringify(job)], {
        ...options,
        explain: explainRefusal,
      });
    } finally {
      running--;
    }
  };
}
