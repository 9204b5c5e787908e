// What the gateway asks of the ledger, which the server keeps, and what it is told. The server checks all of it.
import { z } from "zod";

const MiB = 1024 * 1024;

/** docs/effects.md states each of these. */
export const LEDGER_LIMITS = {
  /** Of a request that can be compared whole, and held. */
  requestBytes: 4 * MiB,
  responseBytes: MiB,
  /** Of a response under `pass`, where nothing is replayed. */
  passedResponseBytes: 64 * 1024,
  /** Of the readable copy of a request's body. */
  previewCharacters: 16 * 1024,
  heldPerMachine: 1000,
  heldBytesPerMachine: 64 * MiB,
  /** Of the bodies that the gateway has in memory for one machine. */
  bufferedBytes: 64 * MiB,
} as const;

const line = z.string().max(2048);
/** The gateway bounds a message's head, and the control line bounds the whole. */
const long = z.string();
const digest = z.string().regex(/^[0-9a-f]{64}$/);
const Fields = z.array(z.tuple([long, long]));
const base64 = (bytes: number) => z.string().max(Math.ceil(bytes / 3) * 4);

/**
 * How a write stands to a repeat of itself. `add` makes one more of something, as POST does. `set` leaves the same state
 * however often it is done. `change` is a PATCH. `push` is git's, which the upstream compares with its refs.
 */
export const WriteKind = z.enum(["add", "set", "change", "push"]);
export type WriteKind = z.infer<typeof WriteKind>;

/** All that the ledger decides by. Digests are SHA-256. */
export const Write = z.object({
  mode: z.enum(["pass", "once", "ask"]),
  method: line,
  /** `HOST:PORT`. */
  origin: line,
  /** In printable ASCII, without the query. */
  path: line,
  kind: WriteKind,
  /** Of the whole URL. */
  url: digest,
  /** Of the method, the URL and the canonical body. */
  print: digest,
  /** False if the body is too long or too slow to have been read, and `print` covers only its start. */
  whole: z.boolean(),
  matchedBy: z.enum(["identity", "key", "content"]),
  /** Of the route and the identity fields or the `Idempotency-Key`. */
  key: digest.nullable(),
  /** Of the `Idempotency-Key`, if the upstream honours it. */
  honouredKey: digest.nullable(),
  /** Of the refs that a push moves, and where from. Of two pushes with one slot, only the first to arrive can succeed. */
  slot: digest.nullable(),
  /** Seconds. */
  window: z.number().nonnegative(),
});
export type Write = z.infer<typeof Write>;

/** A request for people to read. What looks like a credential is blanked. */
export const Preview = z.object({
  url: long,
  headers: Fields,
  body: z.string().max(LEDGER_LIMITS.previewCharacters),
  truncated: z.boolean(),
});
export type Preview = z.infer<typeof Preview>;

/** A request as the machine sent it, with placeholders where secrets go. */
export const StoredRequest = z.object({
  host: line,
  port: z.int().min(1).max(65_535),
  /** The name that the upstream's certificate must have. Null for plain HTTP. */
  tlsName: line.nullable(),
  version: z.literal([1, 2]),
  method: line,
  target: long,
  authority: long,
  headers: Fields,
  body: base64(LEDGER_LIMITS.requestBytes),
  trailers: Fields,
  /** The names of the secrets that it would have been given. It is not sent without them. */
  secrets: z.array(line).max(256),
});
export type StoredRequest = z.infer<typeof StoredRequest>;

/** With secrets masked. */
export const StoredResponse = z.object({
  status: z.int().min(100).max(999),
  headers: Fields,
  /** Null if it was too long, too slow, or held a token. */
  body: base64(LEDGER_LIMITS.responseBytes).nullable(),
  trailers: Fields,
});
export type StoredResponse = z.infer<typeof StoredResponse>;

export const Outcome = z.object({
  /** `unsent`: not a byte of it left the gateway. */
  result: z.enum(["sent", "failed", "unknown", "unsent"]),
  reason: line.nullable(),
  response: StoredResponse.nullable(),
});
export type Outcome = z.infer<typeof Outcome>;

/** Names one request of a machine, or one sending of a held effect. Whoever begins it makes it up. */
const attempt = z.uuid();

export const LedgerCall = z.discriminatedUnion("call", [
  z.object({
    call: z.literal("begin"),
    machineId: line,
    attempt,
    write: Write,
    preview: Preview,
    /** Present if it may have to be held, and can be. */
    request: StoredRequest.nullable(),
    /** The machine's like attempts whose clients still wait. This request is then not a retry of those. */
    waiting: z.array(attempt),
  }),
  z.object({ call: z.literal("poll"), machineId: line, effectId: line }),
  /** It is repeated until it is acknowledged. `told`: the client got a final answer, so the machine knows of the effect. */
  z.object({ call: z.literal("end"), machineId: line, attempt, outcome: Outcome.nullable(), told: z.boolean() }),
]);
export type LedgerCall = z.infer<typeof LedgerCall>;

export type LedgerAnswer =
  /** It is in the ledger, durably. */
  | { do: "send"; effectId: string }
  | { do: "answer"; effectId: string; state: string; response: StoredResponse }
  /** Poll. `held` is set while it waits for a decision, and not for an upstream. */
  | { do: "wait"; effectId: string; held?: { reason: string; hint: string; patient: boolean } }
  /** An earlier write must go out first. Begin again. */
  | { do: "again" }
  | { do: "refuse"; effectId?: string; state?: string; status: number; reason: string; hint: string }
  | { do: "nothing" };
