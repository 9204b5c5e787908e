// The Connect protocol with JSON, as far as E2B's clients use it.
import { once } from "node:events";
import type { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { MiB } from "../../contract/units.ts";
import { bytesOf, parseJson, textOf } from "../http/request.ts";
import { type Entry, enter } from "./entry.ts";
import { envelope, openEnvelopes } from "./envelopes.ts";
import { type Exchange, header, parse, sendJson } from "./exchange.ts";
import { sandboxFailure, unsupported } from "./failures.ts";

const MESSAGE_BYTES = 16 * MiB;
/** Proxies close a stream that is silent for long. A client may ask for less. */
const KEEP_ALIVE_SECONDS = 15;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Call extends Entry {
  /** Fires when the client leaves. For a stream, also at its deadline, and when its key is revoked. */
  signal: AbortSignal;
  timeoutMs: number | undefined;
}

export type Method =
  | { answer(call: Call, message: unknown): Promise<object> }
  | { stream(call: Call, messages: AsyncIterable<unknown>): AsyncIterable<object>; keepAlive?: object };

export function unary<Schema extends z.ZodType>(
  schema: Schema,
  answer: (call: Call, message: z.output<Schema>) => Promise<object>,
): Method {
  return { answer: (call, message) => answer(call, parse(schema, message)) };
}

/** One message in, many out. `keepAlive` is sent between them, once the first has gone. */
export function streaming<Schema extends z.ZodType>(
  schema: Schema,
  keepAlive: object,
  answer: (call: Call, message: z.output<Schema>) => AsyncIterable<object>,
): Method {
  return {
    keepAlive,
    async *stream(call, messages) {
      for await (const message of messages) return yield* answer(call, parse(schema, message));
      throw new BerthError("invalid_argument", "the request has no message", { hint: "send one" });
    },
  };
}

export const deadlinePassed = (): BerthError =>
  new BerthError("deadline_exceeded", "the call ran past its timeout", { hint: "a timeout of 0 means none" });

function positiveHeader(exchange: Exchange, name: string): number | undefined {
  const text = header(exchange, name) ?? "0";
  if (/^\d{1,15}$/.test(text)) return Number(text) || undefined;
  throw new BerthError("invalid_argument", `${name} must be a whole number`, { hint: "correct it, or leave it out" });
}

async function* messagesOf({ request }: Exchange): AsyncGenerator<unknown> {
  for await (const text of openEnvelopes(bytesOf(request), MESSAGE_BYTES)) yield parseJson(text);
}

async function sendMessages(exchange: Exchange, method: Extract<Method, { stream: unknown }>): Promise<void> {
  const { response } = exchange;
  const entry = await enter(exchange);
  const timeoutMs = positiveHeader(exchange, "connect-timeout-ms");
  const quietMs = Math.min(positiveHeader(exchange, "keepalive-ping-interval") ?? Infinity, KEEP_ALIVE_SECONDS) * 1000;
  using pass = entry.holdOpen();
  const over = new AbortController();
  const signal = AbortSignal.any([exchange.signal, pass.withdrawn, over.signal]);
  const timed = timeoutMs !== undefined && timeoutMs <= LONGEST_TIMER_MS;
  const deadline = timed ? setTimeout(() => over.abort(deadlinePassed()), timeoutMs) : undefined;
  let pulse: NodeJS.Timeout | undefined;
  const keepAlive = (): unknown => response.writableNeedDrain || response.write(envelope("message", method.keepAlive));
  try {
    for await (const message of method.stream({ ...entry, signal, timeoutMs }, messagesOf(exchange))) {
      if (method.keepAlive) pulse = pulse?.refresh() ?? setInterval(keepAlive, quietMs);
      if (!response.write(envelope("message", message))) await once(response, "drain", { signal });
      signal.throwIfAborted();
    }
    signal.throwIfAborted();
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(deadline);
    clearInterval(pulse);
  }
}

/** A stream's status is always 200. Its last envelope says how it went. */
async function serveStream(exchange: Exchange, method: Extract<Method, { stream: unknown }>): Promise<void> {
  const { response } = exchange;
  response.writeHead(200, {
    "content-type": "application/connect+json",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
  });
  try {
    await sendMessages(exchange, method);
    response.end(envelope("end", {}));
  } catch (error) {
    response.end(envelope("end", { error: sandboxFailure(error).body }));
    throw error;
  }
}

export async function serveConnect(exchange: Exchange, method: Method | undefined): Promise<void> {
  const { request, response, signal } = exchange;
  if (!method || request.method !== "POST")
    throw unsupported(`${request.method} ${exchange.path.slice(0, 100)}`, "docs/e2b.md lists what works");
  const type = "answer" in method ? "application/json" : "application/connect+json";
  if (request.headers["content-type"]?.split(";")[0]?.trim().toLowerCase() !== type)
    return sendJson(response, 415, { code: "unimplemented", message: `this method takes ${type}` });
  if ("stream" in method) return serveStream(exchange, method);
  const entry = await enter(exchange);
  const message = parseJson(await textOf(request, MESSAGE_BYTES));
  sendJson(response, 200, await method.answer({ ...entry, signal, timeoutMs: undefined }, message));
}
