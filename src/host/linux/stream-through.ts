import { spawn } from "node:child_process";
import type { ByteStream } from "../interface/guest.ts";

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
