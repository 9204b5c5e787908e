// The isolate's event loop: the timers and requests that the worker has yet to answer.
import type { Outcome } from "../services.ts";
import type { Call } from "./globals.ts";

export interface Waits {
  /** Returns the id to ask the worker under. */
  add(then: (outcome: Outcome) => void, id?: number): number;
  cancel(id: number): void;
  settle(id: number, outcome: Outcome): void;
  /** Looks, once the promises that can run have run, whether anything is still awaited. */
  check(): void;
}

const CHECK = 0;

export function createWaits(call: Call, onIdle: () => void): Waits {
  const waiting = new Map<number, (outcome: Outcome) => void>();
  let last = CHECK;
  function check(): void {
    call("cancel", CHECK);
    call("wait", CHECK, 0);
  }
  return {
    check,
    add(then, id = ++last) {
      waiting.set(id, then);
      return id;
    },
    cancel(id) {
      if (waiting.delete(id)) call("cancel", id);
    },
    settle(id, outcome) {
      if (id === CHECK && waiting.size === 0) onIdle();
      if (id === CHECK) return;
      const then = waiting.get(id);
      waiting.delete(id);
      check();
      then?.(outcome);
    },
  };
}
