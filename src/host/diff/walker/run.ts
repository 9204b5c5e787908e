// The server's side of the walker, and of other programs that it streams through.
import { spawn } from "node:child_process";
import { BerthError, type ErrorCode } from "../../../contract/errors.ts";
import type { ByteStream } from "../../interface/guest.ts";
import type { Job } from "./jobs.ts";

const WALKERS_AT_ONCE = 64;
const REFUSED = 3;

export interface StreamOptions {
  input?: ByteStream;
  signal?: AbortSignal | undefined;
}

/**
 * A program's output. It starts at the first read, and is gone by the time that the stream ends, fails or is left.
 * A failure of `input` is thrown in place of whatever it causes in the program.
 */
export async function* streamThrough(
  program: string,
  args: string[],
  options: StreamOptions & {
    user?: number;
    env?: NodeJS.ProcessEnv;
    explain(failure: { code: number | null; said: string }): Error;
  },
): AsyncGenerator<Buffer> {
  const { input, signal, user } = options;
  signal?.throwIfAborted();
  const child = spawn(program, args, {
    cwd: "/",
    uid: user,
    gid: user,
    env: { PATH: process.env.PATH, LC_ALL: "C", ...options.env },
  });
  const kill = (): void => void child.kill("SIGKILL");
  let failure: { error: unknown } | undefined;
  const fail = (error: unknown): void => {
    failure ??= { error };
    kill();
  };
  let said = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    said = (said + text).slice(-8000);
  });
  const ended = new Promise<number | null>((resolve) => child.on("error", fail).on("close", resolve));
  signal?.addEventListener("abort", kill);

  async function feed(): Promise<void> {
    let wake = (): void => undefined;
    // A program that stops reading is judged by its exit code.
    for (const event of ["drain", "close", "error"]) child.stdin.on(event, () => wake());
    for await (const piece of input ?? []) {
      if (child.stdin.destroyed) return;
      if (child.stdin.write(piece)) continue;
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
    child.stdin.end();
  }
  const fed = feed().catch(fail);

  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    const code = await ended;
    if (code === 0) await fed;
    signal?.throwIfAborted();
    if (failure) throw failure.error;
    if (code !== 0) throw options.explain({ code, said: said.trim() });
  } finally {
    signal?.removeEventListener("abort", kill);
    kill();
    child.stdin.destroy();
    child.stdout.destroy();
    await ended;
  }
}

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
