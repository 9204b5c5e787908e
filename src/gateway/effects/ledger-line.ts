// The gateway's line to the ledger. A question needs the server now; an outcome waits for it as long as it takes.
import { setTimeout as sleep } from "node:timers/promises";
import type { LedgerAnswer, LedgerCall } from "../../contract/network/ledger.ts";
import { eventually, within } from "../../lib/waiting.ts";

/** Long enough to bridge a quick restart of the server. */
const AWAY_MS = 3000;
const ANSWER_MS = 30_000;
const RETRY_MS = 1000;

export type End = Extract<LedgerCall, { call: "end" }>;

export interface LedgerLine {
  /** False if the server stays away. */
  reachable(): Promise<boolean>;
  /** Nothing if no answer came, in which case the server may or may not have acted. */
  ask(call: LedgerCall): Promise<LedgerAnswer | undefined>;
  /** Resolves once the server has stored it. */
  report(end: End): Promise<void>;
  /** The attempts that have begun, and whose end the server has not stored. */
  readonly open: Set<string>;
  /** A server has connected, or with nothing, has gone. */
  connect(send: ((id: number, call: LedgerCall) => void) | undefined): void;
  onAnswer(id: number, answer: LedgerAnswer | undefined): void;
}

export function createLedgerLine(): LedgerLine {
  let send: Parameters<LedgerLine["connect"]>[0];
  let lastId = 0;
  const waiting = new Map<number, (answer: LedgerAnswer | undefined) => void>();
  const unreported = new Map<End, () => void>();
  const open = new Set<string>();

  async function ask(call: LedgerCall): Promise<LedgerAnswer | undefined> {
    if (!send) return undefined;
    const id = ++lastId;
    const answer = new Promise<LedgerAnswer | undefined>((resolve) => waiting.set(id, resolve));
    send(id, call);
    return within(answer, ANSWER_MS).finally(() => waiting.delete(id));
  }

  /** Tries for as long as this server is connected. The next one is told afresh. */
  async function tell(end: End, onStored: () => void): Promise<void> {
    for (const server = send; server && server === send; await sleep(RETRY_MS)) {
      if (!(await ask(end))) continue;
      unreported.delete(end);
      open.delete(end.attempt);
      return onStored();
    }
  }

  return {
    open,
    ask,
    reachable: async () => send !== undefined || eventually(async () => send !== undefined, AWAY_MS),
    report: (end) =>
      new Promise((resolve) => {
        unreported.set(end, resolve);
        void tell(end, resolve);
      }),
    connect(next) {
      send = next;
      for (const resolve of waiting.values()) resolve(undefined);
      // Ahead of any new question, so that a retry finds what became of its first try.
      for (const [end, onStored] of unreported) void tell(end, onStored);
    },
    onAnswer: (id, answer) => waiting.get(id)?.(answer),
  };
}
