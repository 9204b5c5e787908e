// Requests and responses in one form, whichever version of HTTP either side speaks.
import type { IncomingMessage } from "node:http";
import type { Http2Stream } from "node:http2";
import type { Socket } from "node:net";
import type { Readable, Transform, Writable } from "node:stream";
import { finished } from "node:stream/promises";

/** In order and in the sender's spelling. */
export type Fields = [name: string, value: string][];

export interface Body {
  stream: Readable;
  /** Once the stream has ended: the trailers, or nothing if the sender broke off. */
  trailers(): Fields | undefined;
}

export interface Request {
  method: string;
  /** As sent. */
  target: string;
  /** Every `Host` and `:authority` that came. */
  authorities: string[];
  headers: Fields;
  body: Body | undefined;
  /** The protocol that the client asks to switch to. */
  upgrade?: string | undefined;
}

export interface Response {
  status: number;
  statusText?: string | undefined;
  headers: Fields;
  body: Body | undefined;
  /** After a 101: the upstream's connection, and what its bytes must pass through. */
  switched?: { socket: Socket; filter?: Transform };
  /** The client should use a new connection for its next request. */
  last?: boolean;
}

/** Fields about one connection. Each side of the gateway gets its own, so a sender cannot frame for the next hop. */
const PER_HOP = new Set([
  "connection",
  "host",
  "http2-settings",
  "keep-alive",
  "proxy-authorization",
  "proxy-connection",
  "transfer-encoding",
  "upgrade",
]);

export function pairsOf(raw: readonly string[]): Fields {
  return raw.flatMap((name, i): Fields => (i % 2 === 0 ? [[name, raw[i + 1] ?? ""]] : []));
}

export function endToEnd(fields: Fields): Fields {
  return fields.filter(([name]) => !name.startsWith(":") && !PER_HOP.has(name.toLowerCase()));
}

export function valuesOf(fields: Fields, wanted: string): string[] {
  return fields.filter(([name]) => name.toLowerCase() === wanted).map(([, value]) => value);
}

export function without(fields: Fields, ...unwanted: string[]): Fields {
  return fields.filter(([name]) => !unwanted.includes(name.toLowerCase()));
}

export function forHttp2(fields: Fields): Record<string, string | string[]> {
  const byName = Map.groupBy(fields, ([name]) => name.toLowerCase());
  const entries = Array.from(byName, ([name, all]) => {
    const values = all.map(([, value]) => value);
    // Node refuses to repeat many fields, and a list means the same for all but this one.
    return [name, name === "set-cookie" ? values : values.join(name === "cookie" ? "; " : ", ")];
  });
  return Object.fromEntries(entries);
}

export function http1Body(message: IncomingMessage): Body {
  return { stream: message, trailers: () => (message.complete ? endToEnd(pairsOf(message.rawTrailers)) : undefined) };
}

export function http2Body(stream: Http2Stream): Body {
  let trailers: Fields = [];
  stream.once("trailers", (_fields: unknown, _flags: number, raw: string[]) => {
    trailers = endToEnd(pairsOf(raw));
  });
  return { stream, trailers: () => (stream.rstCode ? undefined : trailers) };
}

/** Streams a body into `sink`, which it leaves open, and returns the trailers. Throws if the body broke off. */
export async function copyBody(body: Body, sink: Writable): Promise<Fields> {
  body.stream.pipe(sink, { end: false });
  await finished(body.stream, { writable: false });
  const trailers = body.trailers();
  if (!trailers) throw new Error("the body broke off");
  return trailers;
}

/** Sends a body and its trailers on a stream that was opened with `waitForTrailers`. */
export async function sendHttp2Body(body: Body, stream: Http2Stream): Promise<void> {
  const trailers = forHttp2(await copyBody(body, stream));
  stream.once("wantTrailers", () => stream.closed || stream.destroyed || stream.sendTrailers(trailers)).end();
}

/** Resets a stream. Node's `close(code)` would first end it in the ordinary way, as if its body were whole. */
export function resetStream(stream: Http2Stream): void {
  stream.destroy(new Error("the other side broke off"));
}
