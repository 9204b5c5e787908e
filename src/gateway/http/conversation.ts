// The requests of one connection. Each is addressed, judged, sent and answered, in that order.

import { Readable } from "node:stream";
import type { Allowed, Outbound } from "../../contract/network/decide.ts";
import { NO_MACHINE } from "../../contract/network/policy.ts";
import { LIMITS } from "../limits.ts";
import type { Machine } from "../machine.ts";
import { describe, namesDisagree, Refusal, tooMany, upstreamFailure } from "../refusals.ts";
import { keepResponseReadable, maskResponse } from "../secrets/masked-response.ts";
import { needlesFor } from "../secrets/masker.ts";
import { swapPlaceholders } from "../secrets/swap.ts";
import { type Addressed, addressRequest, overridingMethods } from "./addressing.ts";
import type { Fields, Request, Response } from "./messages.ts";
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
  const summary = `${refusal.message} (${refusal.hint})`;
  const forPip = isPipAtIndex(request);
  const parameter = forPip ? `refused=${JSON.stringify(`${refusal.status} ${summary}`)}` : "charset=utf-8";
  const headers: Fields = [
    ["Content-Type", `text/plain; ${parameter}`],
    ["Content-Length", String(Buffer.byteLength(text))],
    ["Cache-Control", "no-store"],
    ["X-Content-Type-Options", "nosniff"],
    ["Berth-Reason", refusal.message],
    ["Berth-Hint", refusal.hint],
    // npm prints this header, and no body.
    ["Npm-Notice", `${refusal.message}: ${refusal.hint}`],
  ];
  const body = { stream: Readable.from([Buffer.from(text)], { objectMode: false }), trailers: () => [] };
  // apt prints the status line, and no body.
  return { status: forPip ? 300 : refusal.status, statusText: summary, headers, body };
}

function judge(machine: Machine, addressed: Addressed, request: Request): Allowed | Refusal {
  const overrides = overridingMethods(request);
  if (overrides.length > 3) return new Refusal(400, "it overrides its method several times", "check the client");
  let verdict = machine.judge(addressed);
  for (const method of overrides) {
    if (verdict instanceof Refusal) break;
    const other = machine.judge({ ...addressed, request: { ...addressed.request, method } });
    if (other instanceof Refusal) return other;
    verdict = { ...verdict, secrets: verdict.secrets.filter((secret) => other.secrets.includes(secret)) };
  }
  if (verdict instanceof Refusal) return verdict;
  // A secret that is bound to an address must not go to whichever site at that address the machine names.
  const { alias, host } = addressed;
  return alias && verdict.secrets.length > 0 ? namesDisagree(alias, "the request", host) : verdict;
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

  async function forward(addressed: Addressed, request: Request, client: Client): Promise<Response> {
    host = addressed.host;
    upstream ??= openUpstream(machine, {
      host,
      port,
      tlsName: tls && (tls.serverName ?? host),
      version: client.version,
    });
    const send = await upstream.ready();

    // Dialling took time. From here to the sending nothing waits, so a revoked secret is never sent.
    client.over.throwIfAborted();
    const verdict = judge(machine, addressed, request);
    if (verdict instanceof Refusal) throw verdict;
    const swap = swapPlaceholders(request.headers, tls ? verdict.secrets : []);
    machine.allowed(protocol, addressed, verdict, swap.used);

    // Any of the host's secrets, as it may show later what an earlier request gave it.
    const ofHost = machine.judge({ host, port });
    const needles = tls && !(ofHost instanceof Refusal) ? [...swap.needles, ...ofHost.secrets.flatMap(needlesFor)] : [];
    const headers = needles.length > 0 ? keepResponseReadable(swap.headers) : swap.headers;
    const response = await send(
      { ...request, ...addressed.request, authority: addressed.authority, headers },
      client.over,
    );
    return needles.length > 0 ? maskResponse(response, needles) : response;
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
      return await forward(addressed, request, client);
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
