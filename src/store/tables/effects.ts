import type { ColumnType } from "kysely";
import type { EffectState, Hold } from "../../contract/api/effects.ts";
import type { Write } from "../../contract/network/ledger.ts";
import type { Json } from "../json.ts";
import type { Bit, ObjectTable } from "../tables.ts";

/** A machine knows what it was told in `boot` before `until`. */
export interface Span {
  /** `MACHINE/GENERATION`. */
  boot: string;
  until: number;
}

export interface MachineEffectColumns {
  /** Its writes are held, and whatever it shares with other machines is read-only. */
  speculative: ColumnType<Bit, Bit | undefined>;
  /** The id of the ordinary machine from which it and its rivals were forked. */
  contest: string | null;
  standing: "open" | "keeping" | "kept" | "lost" | null;
  /** What its disk knew at `generation`. The next boot starts with that, and any later one with nothing. */
  knowledge: Json<{ generation: number; spans: Span[] }> | null;
}

export interface SnapshotEffectColumns {
  /** `busySince` is when the oldest command began that was still running. */
  knowledge: Json<{ spans: Span[]; busySince: number }> | null;
}

/** It outlives its machine, and goes with its task. */
interface EffectTable extends ObjectTable, Omit<Write, "whole"> {
  projectId: string;
  taskId: string;
  machineId: string;
  machineName: string;
  whole: Bit;
  /** While it is in flight this is `unknown`, which is what a crash leaves true. */
  state: EffectState;
  inFlight: Bit;
  /** The sending whose outcome has not been heard, and the state to go back to if nothing left the gateway. */
  attempt: string | null;
  unsentState: EffectState;
  /** Why it was held, if it ever was. */
  hold: Hold | null;
  /** The size of its request, for as long as that is stored and can be sent. */
  heldBytes: number | null;
  /** The size of its preview and its response. */
  storedBytes: number;
  /** The effect of unknown outcome that this one tries again. */
  repeats: string | null;
  status: number | null;
  reason: string | null;
  replays: number;
  decidedBy: string | null;
  sentAt: number | null;
  updatedAt: number;
  /** When Berth next acts on it unasked: it notifies the webhook, or sends a write that was `overwritten`. */
  dueAt: number | null;
  notices: number;
}

/** Apart from the effects, so that reading those stays cheap. */
interface EffectPartTable {
  effectId: string;
  part: "preview" | "request" | "response";
  sealed: string;
}

/** One boot's dealings with an effect. */
interface EffectMarkTable {
  effectId: string;
  boot: string;
  attempt: string;
  askedAt: number;
  /** When it was first given the upstream's answer. */
  toldAt: number | null;
}

interface WebhookTable {
  projectId: string;
  url: string;
  sealedSecret: string;
  createdAt: number;
  lastAt: number | null;
  lastError: string | null;
}

export interface EffectTables {
  effects: EffectTable;
  effectParts: EffectPartTable;
  effectMarks: EffectMarkTable;
  webhooks: WebhookTable;
  /** It has a row from a restore until the operator acknowledges that the ledger lacks what came after `takenAt`. */
  ledgerGaps: { takenAt: number };
}
