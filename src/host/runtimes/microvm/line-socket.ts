import { connect } from "node:net";

const MAX_LINE = 65_536;

/** A conversation in lines with QEMU, or with the guest through it. Neither is trusted to answer, or to stop. */
export interface LineSocket extends Disposable {
  /** Sends `line`, and returns the first answer that `accept` makes something of. */
  ask<T>(line: string, accept: (line: string) => T | undefined, signal: AbortSignal): Promise<T>;
}

export function connectLines(path: string): LineSocket {
  const socket = connect(path).setEncoding("latin1");
  const over = Promise.withResolvers<never>();
  let onLine: ((line: string) => void) | undefined;
  let rest = "";
  socket.on("data", (text: string) => {
    const lines = (rest + text).split("\n");
    rest = (lines.pop() ?? "").slice(0, MAX_LINE);
    for (const line of lines) onLine?.(line);
    // A guest that chatters without end gets little of this process.
    if (text.length < 4096) return;
    socket.pause();
    setTimeout(() => socket.resume(), 20);
  });
  const ended = (cause?: unknown): void => over.reject(new Error("QEMU has ended", { cause }));
  socket.on("error", ended).on("close", () => ended());
  // It matters only to whoever is waiting for an answer.
  over.promise.catch(() => undefined);

  return {
    async ask<T>(line: string, accept: (line: string) => T | undefined, signal: AbortSignal) {
      signal.throwIfAborted();
      const { promise, resolve, reject } = Promise.withResolvers<T>();
      const abort = (): void => reject(signal.reason);
      signal.addEventListener("abort", abort);
      onLine = (heard) => {
        try {
          const answer = accept(heard);
          if (answer !== undefined) resolve(answer);
        } catch (error) {
          reject(error);
        }
      };
      socket.write(`${line}\n`);
      try {
        return await Promise.race([promise, over.promise]);
      } finally {
        onLine = undefined;
        signal.removeEventListener("abort", abort);
      }
    },
    [Symbol.dispose]: () => void socket.destroy(),
  };
}
