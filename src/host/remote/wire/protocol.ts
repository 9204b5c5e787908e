// What a server and a host say to each other. docs/hosts.md describes it.
import { z } from "zod";
import { LedgerCall } from "../../../contract/network/ledger.ts";
import { Fault } from "./faults.ts";

/** Raised when a message or a call changes its meaning. A new call needs none: an older host answers `unsupported`. */
export const HOST_PROTOCOL = 1;

/** How long a host keeps an answer that it could not deliver. A server asks for it during half of that. */
export const REMEMBER_MS = 600_000;

const Id = z.int().min(0);
const Word = z.string().max(256);

/** Why a server opens a channel. A host opens none, so it cannot make a server hold more than that asked for. */
export const Opening = z.discriminatedUnion("type", [
  /** The first. `client` lasts as long as the server's process, and with `id` it names a call on any connection. */
  z.object({ type: z.literal("hello"), protocol: z.number(), version: Word, client: Word }),
  /** With `keep`, the call carries on if the connection is lost, and its answer is kept. */
  z.object({ type: z.literal("call"), id: Id, keep: z.boolean() }),
  /** Not sent on the call's own channel, where it would wait behind an upload. */
  z.object({ type: z.literal("abort"), id: Id, reason: Fault }),
  z.object({ type: z.literal("socket"), offer: Id }),
  /** Without `displace`, it is refused while another server is subscribed. */
  z.object({ type: z.literal("steward"), displace: z.boolean() }),
]);
export type Opening = z.output<typeof Opening>;

export const Greeting = z.object({
  version: Word,
  /** With the name in its certificate, this makes the host's id. */
  seed: Word,
  /** Differs each time that `berth host` starts. */
  incarnation: Word,
  constants: z.record(z.string(), z.unknown()),
});
export type Greeting = z.output<typeof Greeting>;

const Step = z.object({ path: z.array(Word), args: z.array(z.unknown()) });
export type Step = z.output<typeof Step>;

/** The method is the host's own, one of what `via` returns, or one of the handle that call `on` returned. */
export const Request = Step.extend({ via: Step.optional(), on: Id.optional() });
export type Request = z.output<typeof Request>;

/** A stream, in either direction. */
export const Piece = z.discriminatedUnion("type", [
  z.object({ type: z.literal("item"), value: z.unknown() }),
  z.object({ type: z.literal("end") }),
  z.object({ type: z.literal("error"), fault: Fault }),
]);
export type Piece = z.output<typeof Piece>;

export const Reply = z.discriminatedUnion("type", [
  /** The method has begun to read its stream, so the server may send it. */
  z.object({ type: z.literal("pull") }),
  z.object({ type: z.literal("report"), callback: Id, args: z.unknown() }),
  z.object({ type: z.literal("answer"), value: z.unknown() }),
  z.object({ type: z.literal("error"), fault: Fault }),
  /** The method threw its signal's reason. */
  z.object({ type: z.literal("aborted") }),
]);
export type Reply = z.output<typeof Reply>;

export const Offer = Id;
export const Arrived = z.object({ offer: Offer, peer: z.object({ address: Word, port: z.int() }).optional() });

/** What a host tells its steward. */
export const News = z.discriminatedUnion("type", [
  z.object({ type: z.literal("exit"), id: Id, boot: z.object({ machineId: Word, generation: z.int() }) }),
  z.object({ type: z.literal("ledger"), id: Id, call: LedgerCall }),
  z.object({ type: z.literal("inside"), machineId: Word, offer: Offer }),
  /** Nothing more will be told, but answers are still taken. */
  z.object({ type: z.literal("dismissed") }),
]);
export type News = z.output<typeof News>;

export const Heard = z.union([z.object({ id: Id, answer: z.unknown().optional() }), z.literal("resign")]);
