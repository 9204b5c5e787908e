// What the server and its gateway say to each other: a JSON object on each line of a Unix socket.
import type { Readable } from "node:stream";
import { z } from "zod";
import type { Listener } from "./addresses.ts";
import type { PresetRules } from "./decide.ts";
import { type LedgerAnswer, LedgerCall, type StoredRequest } from "./ledger.ts";
import type { Policy } from "./policy.ts";

/** Raise it only for a change that a running gateway cannot follow: replacing it breaks open connections. */
export const GATEWAY_PROTOCOL = 1;

const text = z.string().max(2048);
const at = z.iso.datetime();
const count = z.int32().positive();

export const Decision = z.object({
  kind: z.enum(["allowed", "denied"]),
  machineId: text,
  /** When it last happened. */
  at,
  /** How many equal decisions this one stands for. */
  count,
  protocol: z.enum(["dns", "tcp", "tls", "http", "https"]),
  /** `[METHOD ]HOST[:PORT][/PATH]` in printable ASCII, without the query. */
  target: text,
  /** The rule or preset that decided, if one did. */
  rule: text.optional(),
  /** The names of the secrets that were swapped in. */
  secrets: z.array(text).max(256),
  /** For a denial: why, and the command that would lift it. */
  reason: text.optional(),
  hint: text.optional(),
});
export type Decision = z.infer<typeof Decision>;

export const NetworkEvent = z.union([Decision, z.object({ kind: z.literal("dropped"), machineId: text, at, count })]);
export type NetworkEvent = z.infer<typeof NetworkEvent>;

export interface GatewaySettings {
  /** The authority that machines trust, as PEM. */
  authority: { certificate: string; key: string };
  /** The certificates that the host trusts, as PEM. */
  trusted: string[];
  allowPrivate: string[];
  listeners: Listener[];
  proxy: { http?: string | undefined; https?: string | undefined; except: string };
  /** In a fleet: nothing goes out after this many milliseconds since the host booted. */
  leaseUntil?: number | undefined;
}

export type Call =
  | { call: "configure"; settings: GatewaySettings }
  /** With `sockets`, the machine's TCP and DNS sockets wait at the handover socket, under its id. */
  | { call: "setPolicy"; machineId: string; policy: Policy; presets: PresetRules; sockets: boolean }
  | { call: "detach"; machineId: string }
  | { call: "lease"; until: number }
  | { call: "traffic" }
  /** Answers a `ledger` message. With no `answer`, the ledger failed. */
  | { call: "ledger"; to: number; answer: LedgerAnswer | undefined }
  /** Returns at once. The outcome reaches the ledger as that of any attempt does. */
  | {
      call: "deliver";
      machineId: string;
      policy: Policy;
      presets: PresetRules;
      attempt: string;
      request: StoredRequest;
    }
  /** Sends a request of the server's own, and returns its outcome. */
  | { call: "notify"; policy: Policy; request: StoredRequest }
  /** The attempts whose end the ledger has yet to hear of. */
  | { call: "attempts" }
  /** Every machine's waiting decisions are sent ahead of the result. */
  | { call: "report" };

/** The gateway reads hostile bytes, so the server checks all that it says. */
export const GatewayMessage = z.union([
  z.object({ type: z.literal("hello"), protocol: z.number() }),
  z.object({ type: z.literal("result"), id: z.number(), result: z.unknown().optional(), error: text.optional() }),
  z.object({ type: z.literal("ledger"), id: z.number(), call: LedgerCall }),
  z.object({ type: z.literal("events"), events: z.array(NetworkEvent) }),
]);
export type GatewayMessage = z.infer<typeof GatewayMessage>;

const MAX_LINE = 32 * 1024 * 1024;

/** Calls `onMessage` for each line of JSON. A line that is too long or malformed, or that it throws at, ends the stream. */
export function readMessages(stream: Readable, onMessage: (message: unknown) => void): void {
  let rest = "";
  stream.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    try {
      if (rest.length > MAX_LINE) throw new RangeError("line too long");
      for (const line of lines) onMessage(JSON.parse(line));
    } catch (error) {
      // A parser's message would quote the line, which may hold a secret.
      stream.destroy(new Error(`malformed control message (${error instanceof Error ? error.name : "unknown"})`));
    }
  });
}
