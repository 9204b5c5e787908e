import { spawn } from "node:child_process";

export interface RunOptions {
  input?: string | Uint8Array;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

export interface Ending {
  code: number | null;
  signal: string | null;
}

export function failureOf(words: string[], { code, signal }: Ending, stderr: string): Error {
  return new Error(`${words.join(" ")} failed (${signal ?? `exit ${code}`}): ${stderr.trim().slice(-2000)}`);
}

/** Runs a program to its end and returns its stdout. A failure names the program and quotes its stderr. */
export function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const { input, ...rest } = options;
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { ...rest, stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"] });
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    child.stdout?.on("data", (chunk: Buffer) => stdout.push(chunk));
    child.stderr?.on("data", (chunk: Buffer) => stderr.push(chunk));
    // A program that exits without reading its input is judged by its exit code.
    child.stdin?.on("error", () => child.stdin?.destroy()).end(input);
    child.on("error", (cause) => reject(new Error(`cannot run ${program}: ${cause.message}`, { cause })));
    child.on("close", (code, signal) => {
      if (code === 0) return resolve(Buffer.concat(stdout).toString());
      reject(failureOf([program, ...args], { code, signal }, Buffer.concat(stderr).toString()));
    });
  });
}
