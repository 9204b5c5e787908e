import { BerthError } from "../../contract/errors.ts";
import { createTurns } from "../../lib/turns.ts";

/** One operation on a machine at a time. */
export interface Operations {
  run<T>(machineId: string, work: (signal: AbortSignal) => Promise<T>): Promise<T>;
  /** Asks the operation under way to give up waiting, so that a deletion need not queue behind it. */
  hurry(machineId: string, reason: Error): void;
  busy(machineId: string): boolean;
  /** From now on, nothing new begins. What is under way carries on. */
  close(): void;
  /** Aborted by `close`, for an operation that may take too long to be waited for. */
  closed: AbortSignal;
  /** Like `run`, but also after `close`. */
  runLast<T>(machineId: string, work: () => Promise<T>): Promise<T>;
}

export function createOperations(): Operations {
  const turns = createTurns();
  const current = new Map<string, AbortController>();
  const closing = new AbortController();
  return {
    run: (machineId, work) =>
      turns.take(machineId, async () => {
        closing.signal.throwIfAborted();
        const controller = new AbortController();
        current.set(machineId, controller);
        try {
          return await work(controller.signal);
        } finally {
          current.delete(machineId);
        }
      }),
    hurry: (machineId, reason) => current.get(machineId)?.abort(reason),
    close: () =>
      closing.abort(
        new BerthError("unavailable", "the server is shutting down", { hint: "try again once it is back" }),
      ),
    closed: closing.signal,
    runLast: (machineId, work) => turns.take(machineId, work),
    busy: (machineId) => turns.busy(machineId),
  };
}
