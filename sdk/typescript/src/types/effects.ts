import type { Rule } from "./network.ts";
import type { Timestamp } from "./values.ts";

export type EffectState = "held" | "sent" | "failed" | "unknown" | "rejected";

/** A write to somebody else's server. */
export interface Effect {
  id: string;
  taskId: string;
  machineId: string;
  machineName: string;
  state: EffectState;
  /** It is `unknown` only because the upstream has yet to answer. */
  inFlight: boolean;
  /** Its request is stored, and waits for `approve`, `reject` or `keep`. */
  pending: boolean;
  /** Why it was held, if it ever was. */
  hold: "ask" | "unknown" | "restored" | "speculative" | "overwritten" | null;
  method: string;
  /** `HOST:PORT/PATH`, without the query. */
  target: string;
  /** Of the upstream's response. */
  status: number | null;
  /** Why it is in this state, unless it is `sent`. */
  reason: string | null;
  /** What tells a repeat of it. */
  matchedBy: "identity" | "key" | "content";
  /** How many repeats were given its response. */
  replays: number;
  /** The effect of unknown outcome that this one tries again. */
  repeats: string | null;
  decidedBy: string | null;
  /** For reading, with credentials blanked. It is a machine's text. Null once erased, or if the vault is locked. */
  request: { url: string; headers: { name: string; value: string }[]; body: string; truncated: boolean } | null;
  createdAt: Timestamp;
  sentAt: Timestamp | null;
}

export interface Approval {
  /** Also set this method and path to `once` on its machine, so that nobody is asked again. */
  always?: boolean;
  /** As `always`, for all that this rule covers. */
  rule?: Rule;
}

export interface KeepSettings {
  /** Reject its held writes in place of sending them. */
  discardHeld?: boolean;
  /** Also delete the forks that lost. */
  rmSiblings?: boolean;
}

export interface LedgerStatus {
  /** After a restore: when the back-up was taken. Until that is acknowledged, `once` asks. */
  gapSince: Timestamp | null;
}

export interface Webhook {
  url: string;
  createdAt: Timestamp;
  /** When it was last called. */
  lastAt: Timestamp | null;
  /** Why that call failed, if it did. */
  lastError: string | null;
}
