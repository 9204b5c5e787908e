const MAX_REPORTS = 1000;
let reports = 0;

/** Logs a bug. It leaves out the message, which may quote a secret, and it cannot be made to fill the disk. */
export function reportFault(fault: unknown): void {
  if (++reports > MAX_REPORTS) return;
  const error: NodeJS.ErrnoException = fault instanceof Error ? fault : new Error();
  const frames = error.stack?.split("\n").filter((line) => line.startsWith("    at ")) ?? [];
  process.stderr.write(`${new Date().toISOString()} ${error.name} ${error.code ?? ""}\n${frames.join("\n")}\n`);
}

/** For the `error` event of a stream whose `close` event does the cleaning up. Peers fail all the time. */
export function closeFollows(): void {}
