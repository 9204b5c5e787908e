import type { LedgerLine } from "./ledger-line.ts";

/** What the gateway holds of one machine's writes. */
export interface MachineWrites {
  readonly ledger: LedgerLine;
  /** Those under way. One `counts` while its client waits, and once that client has had a final answer. */
  readonly attempts: Map<string, { print: string; counts(): boolean }>;
  bufferedBytes: number;
  /** Lets a write that is on its way learn its outcome, even if the machine stops meanwhile. */
  finish<T>(sending: Promise<T>): Promise<T>;
  /** Calls `then` once no write is on its way. */
  afterwards(then: () => void): void;
}

export function createMachineWrites(ledger: LedgerLine): MachineWrites {
  const underWay = new Set<Promise<unknown>>();
  return {
    ledger,
    attempts: new Map(),
    bufferedBytes: 0,
    finish(sending) {
      underWay.add(sending);
      return sending.finally(() => underWay.delete(sending));
    },
    afterwards: (then) => (underWay.size === 0 ? then() : void Promise.allSettled(underWay).then(then)),
  };
}
