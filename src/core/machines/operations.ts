import { BerthError, type ErrorCode } from "../../contract/errors.ts";
import { type Peers, topic } from "../servers/peers.ts";

const HURRY = topic<{ machineId: string; code: ErrorCode; message: string; hint: string }>("hurry");
const turnOf = (machineId: string): string => `machine:${machineId}`;

/** One operation on a machine at a time, whichever server runs it. */
export interface Operations {
  run<T>(machineId: string, work: (signal: AbortSignal) => Promise<T>): Promise<T>;
  /** Asks the operation under way to give up waiting, so that a deletion need not queue behind it. */
  hurry(machineId: string, reason: BerthError): void;
  /** On this server. */
  busy(machineId: string): boolean;
  /** On any server. */
  taken(machineId: string): Promise<boolean>;
  /** From now on, nothing new begins. What is under way carries on. */
  close(): void;
  /** Aborted by `close`, for an operation that may take too long to be waited for. */
  closed: AbortSignal;
  /** Like `run`, but also after `close`. */
  runLast<T>(machineId: string, work: () => Promise<T>): Promise<T>;
}

export function createOperations(peers: Peers): Operations {
  const { turns } = peers;
  const current = new Map<string, AbortController>();
  const closing = new AbortController();
  peers.on(HURRY, ({ machineId, code, message, hint }) =>
    current.get(machineId)?.abort(new BerthError(code, message, { hint })),
  );
  return {
    run: (machineId, work) =>
      turns.take(turnOf(machineId), async () => {
        closing.signal.throwIfAborted();
        const controller = new AbortController();
        current.set(machineId, controller);
        try {
          return await work(controller.signal);
        } finally {
          current.delete(machineId);
        }
      }),
    hurry(machineId, reason) {
      current.get(machineId)?.abort(reason);
      peers.tell(HURRY, { machineId, code: reason.code, message: reason.message, hint: reason.hint });
    },
    close: () =>
      closing.abort(
        new BerthError("unavailable", "the server is shutting down", { hint: "try again once it is back" }),
      ),
    closed: closing.signal,
    runLast: (machineId, work) => turns.take(turnOf(machineId), work),
    busy: (machineId) => turns.busy(turnOf(machineId)),
    taken: (machineId) => turns.taken(turnOf(machineId)),
  };
}
