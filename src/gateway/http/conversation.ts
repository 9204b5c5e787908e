// The requests of one connection. Each is addressed, judged, sent and answered, in that order.
import type { Outbound } from "../../contract/network/decide.ts";
import { NO_MACHINE } from "../../contract/network/policy.ts";
import { throughLedger } from "../effects/attempt.ts";
import { LIMITS } from "../limits.ts";
import type { Machine } from "../machine.ts";
import { describe, Refusal, tooMany, upstreamFailure } from "../refusals.ts";
import { type Addressed, addressRequest } from "./addressing.ts";
import { forward, judge } from "./forward.ts";
import type { Request, Response } from "./messages.ts";
import { plainResponse } from "./plain-response.ts";
import { openUpstream, type Upstream } from "./upstream.ts";

export interface Destination {
  /** Unknown for a plain connection to the shared stand-in, until its first request. */
  host: string | undefined;
  port: number;
  tls?: { serverName: string | undefined };
  plain?: "http1" | "http2";
  /** The upstream could not be dialled, and all that is left is to say so. */
  failure?: Refusal | undefined;
}

/** The side of one request that faces the machine. */
export interface Client {
  version: 1 | 2;
  /** Aborts when the request is over, answered or not. */
  over: AbortSignal;
  /** When the client closed its side of the connection, by `performance.now()`. */
  closedAt: () => number | undefined;
  /** Called once the request is allowed. */
  onAllowed(): void;
  /** Breaks the request off. */
  cut(): void;
}

export interface Conversation {
  /** A refusal or a failure is a response too. */
  answer(request: Request, client: Client): Promise<Response>;
  hasBegun(): boolean;
  close: () => void;
}

/**
 * pip takes any error from an index to mean that the package does not exist, and shows none of it. It does print the
 * type of an answer that is neither an error nor a page, so it gets a 300 with the reason there.
 */
function isPipAtIndex({ headers }: Request): boolean {
  const has = (wanted: string, pattern: RegExp) =>
    headers.some(([name, value]) => name.toLowerCase() === wanted && pattern.test(value));
  return has("user-agent", /^pip\//) && has("accept", /text\/html/);
}

function explain(machine: Machine, request: Request, outbound: Outbound, refusal: Refusal): Response {
  const where = describe({ host: outbound.host, port: outbound.port });
  const what = outbound.request ? `request: ${describe(outbound)}\n` : "";
  const { machineName } = machine.policy;
  const who = machineName === NO_MACHINE ? "this code" : `machine "${machineName}"`;
  const text = `${who} cannot reach ${where}: ${refusal.message}\n${what}hint: ${refusal.hint}\n`;
  const { status, message: reason, hint } = refusal;
  if (!isPipAtIndex(request)) return plainResponse({ status, reason, hint }, text);
  return plainResponse(
    { status: 300, reason, hint },
    text,
    `refused=${JSON.stringify(`${status} ${reason} (${hint})`)}`,
  );
}

export function openConversation(machine: Machine, destination: Destination): Conversation {
  const { port, tls, failure } = destination;
  const protocol = tls ? "https" : "http";
  let { host } = destination;
  let upstream: Upstream | undefined;
  let begun = false;

  /** Holds a place among the machine's requests, and cuts the request if the policy turns against it. */
  function admit(addressed: Addressed, request: Request, client: Client): void {
    machine.requests += 1;
    const stopReviewing = machine.onChange(() => {
      const now = judge(machine, addressed, request);
      if (!(now instanceof Refusal)) return;
      machine.refused(protocol, addressed, now);
      client.cut();
    });
    client.over.addEventListener("abort", () => {
      machine.requests -= 1;
      stopReviewing();
    });
    client.onAllowed();
  }

  function pass(addressed: Addressed, request: Request, client: Client): Promise<Response> {
    host = addressed.host;
    const { version, over, closedAt } = client;
    const tlsName = tls && (tls.serverName ?? host);
    upstream ??= openUpstream(machine, { host, port, tlsName, version });
    const route = { upstream, over, isTls: tls !== undefined };
    return throughLedger({
      machine,
      addressed,
      request,
      tlsName: tlsName ?? null,
      version,
      over,
      closedAt,
      forward: (read, onSend) => forward(machine, addressed, read, { ...route, onSend }),
    });
  }

  async function answer(request: Request, client: Client): Promise<Response> {
    begun = true;
    const addressed = addressRequest(request, { host, port, serverName: tls?.serverName });
    const outbound = addressed instanceof Refusal ? { host: host ?? "unknown", port } : addressed;
    try {
      client.over.throwIfAborted();
      if (addressed instanceof Refusal) throw addressed;
      const verdict = failure ?? judge(machine, addressed, request);
      if (verdict instanceof Refusal) throw verdict;
      if (machine.requests >= LIMITS.requests) throw tooMany("requests");
      admit(addressed, request, client);
      return await pass(addressed, request, client);
    } catch (error) {
      const refusal = upstreamFailure(error);
      machine.refused(protocol, outbound, refusal);
      const response = explain(machine, request, outbound, refusal);
      // Once the cause is gone, a new connection can be relayed unread. Closing on an upload would lose the answer.
      const last = failure !== undefined || (!upstream && !request.body);
      return { ...response, body: request.method === "HEAD" ? undefined : response.body, last };
    }
  }

  return { answer, hasBegun: () => begun, close: () => upstream?.close() };
}
