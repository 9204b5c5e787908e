import type { IncomingMessage } from "node:http";
import type { Route } from "../../contract/api/route.ts";
import { BerthError } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import { parseInput } from "../../contract/parse.ts";
import { formatSize } from "../../contract/units.ts";
import type { ByteStream } from "../../host/interface/guest.ts";

const HINT = "correct that and try again; /v1/openapi.json describes each field";

/** Leaving it early keeps the connection, so that an error can still be sent. */
export function bytesOf(request: IncomingMessage): ByteStream {
  return { [Symbol.asyncIterator]: () => request.iterator({ destroyOnReturn: false }) };
}

export async function textOf(request: IncomingMessage, most: number = LIMITS.jsonBodyBytes): Promise<string> {
  const tooLarge = (): BerthError =>
    new BerthError("too_large", `the request's body is larger than ${formatSize(most)}`, {
      hint: "send large data as a file, or to a command's stdin",
    });
  if (Number(request.headers["content-length"]) > most) throw tooLarge();
  const pieces: Uint8Array[] = [];
  let length = 0;
  for await (const piece of bytesOf(request)) {
    length += piece.length;
    if (length > most) throw tooLarge();
    pieces.push(piece);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(pieces));
  } catch (cause) {
    throw new BerthError("invalid_argument", "the request's body is not UTF-8", { hint: "send JSON in UTF-8", cause });
  }
}

export function parseJson(text: string): unknown {
  try {
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch (cause) {
    // The parser's own message quotes the body, which may be a secret.
    const place = /at position \d+/.exec(String(cause))?.[0];
    throw new BerthError("invalid_argument", `the request's body is not valid JSON${place ? ` ${place}` : ""}`, {
      hint: 'send one JSON object, such as {"name": "dev"}',
    });
  }
}

/** `text` is the body as sent, unless it is a stream. */
export async function readBody(route: Route, request: IncomingMessage): Promise<{ body: unknown; text: string }> {
  if (!route.body) return { body: undefined, text: "" };
  if ("stream" in route.body) return { body: bytesOf(request), text: "" };
  const text = await textOf(request);
  return { body: parseInput(route.body, parseJson(text), { subject: "the request's body", hint: HINT }), text };
}

export function readQuery(route: Route, url: string): unknown {
  if (!route.query) return undefined;
  const search = new URLSearchParams(url.split(/\?(.*)/s)[1]);
  const entries = [...new Set(search.keys())].map((name) => {
    const values = search.getAll(name);
    return [name, values.length === 1 ? values[0] : values];
  });
  return parseInput(route.query, Object.fromEntries(entries), { subject: "the query", hint: HINT });
}

export function readIdempotencyKey(request: IncomingMessage): string | undefined {
  const key = request.headers["idempotency-key"];
  if (key === undefined || (typeof key === "string" && key.length > 0 && key.length <= 255)) return key;
  throw new BerthError("invalid_argument", "Idempotency-Key must be 1 to 255 characters", {
    hint: "use a random UUID",
    field: "Idempotency-Key",
  });
}
