import { BerthError } from "@berth/sdk";
import { CommanderError } from "commander";
import { BerthError as HostError } from "../contract/errors.ts";
import { printableLines } from "../lib/printable.ts";
import { isClosedPipe, note } from "./text/print.ts";

export const EXIT = { failure: 1, usage: 2, berthFailed: 125, closedPipe: 141 } as const;

/** The command line itself is wrong. */
export class UsageError extends Error {
  readonly hint: string;

  constructor(message: string, hint: string) {
    super(message);
    this.hint = hint;
  }
}

/** Says what went wrong on stderr, and returns the exit code for it. */
export function reportFailure(error: unknown, code: number = EXIT.failure): number {
  // Commander has already said its piece.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
  if (isClosedPipe(error)) return EXIT.closedPipe;

  const known = error instanceof BerthError || error instanceof HostError || error instanceof UsageError;
  const message = error instanceof Error ? error.message : String(error);
  const advice = known ? error.hint : "run it again with BERTH_DEBUG=1 to see where it failed";
  // The server's advice on a malformed field is for programs.
  const hint = advice.replace("/v1/openapi.json describes each field", "--help describes each flag");
  for (const line of `berth: ${message}\nhint: ${hint}`.split("\n")) note(line);
  if (process.env.BERTH_DEBUG) {
    for (let cause = error; cause instanceof Error; cause = cause.cause) {
      process.stderr.write(`${printableLines(cause.stack ?? cause.message)}\n`);
    }
  }
  return error instanceof UsageError ? EXIT.usage : code;
}

/** For an action that exits with a guest command's code, where 1 could not be told from the command's own. */
export function exitingAsCommand<Args extends unknown[]>(action: (...args: Args) => Promise<number>) {
  return async (...args: Args): Promise<void> => {
    process.exitCode = await action(...args).catch((error) => reportFailure(error, EXIT.berthFailed));
  };
}

/** Like `rm`: one failure is reported, and does not stop the rest. */
export async function eachOf<Item>(items: readonly Item[], act: (item: Item) => Promise<void>): Promise<void> {
  const queue = items.values();
  const work = async () => {
    for (const item of queue) {
      await act(item).catch((error) => {
        process.exitCode = reportFailure(error);
      });
    }
  };
  await Promise.all(Array.from({ length: 4 }, work));
}

export function isCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof BerthError && codes.includes(error.code);
}

/** Runs `work` with a signal that Ctrl-C aborts, so that it can remove a half-written file before the process ends. */
export async function interruptible(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const stop = new AbortController();
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  const onSignal = (name: NodeJS.Signals) => stop.abort(name);
  for (const name of signals) process.once(name, onSignal);
  try {
    await work(stop.signal);
  } finally {
    for (const name of signals) process.off(name, onSignal);
    if (stop.signal.aborted) process.kill(process.pid, stop.signal.reason);
  }
}
