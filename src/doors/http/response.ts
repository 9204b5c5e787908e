import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { Route } from "../../contract/api/route.ts";
import { toProblem } from "../../contract/problem.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import { hasLongText, jsonInSlices } from "./large-json.ts";

/** Proxies close a stream that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

/** A guest's bytes must never be taken for a page of the server's own origin. */
const HEADERS = { "x-content-type-options": "nosniff", "cache-control": "no-store" };

export function sendText(response: ServerResponse, status: number, type: string, text: string): void {
  response.writeHead(status, { ...HEADERS, "content-type": type, "content-length": Buffer.byteLength(text) }).end(text);
}

export function sendProblem(response: ServerResponse, error: unknown): void {
  const problem = toProblem(error);
  if (problem.status === 401) response.setHeader("www-authenticate", "Bearer");
  if (problem.status === 429 || problem.status === 503) response.setHeader("retry-after", "1");
  sendText(response, problem.status, "application/problem+json", JSON.stringify(problem));
}

export async function sendBytes(
  response: ServerResponse,
  type: string,
  content: ByteStream,
  signal: AbortSignal,
): Promise<void> {
  // The headers go with the first bytes, so a failure before those is still an ordinary error.
  const begin = (): unknown => response.headersSent || response.writeHead(200, { ...HEADERS, "content-type": type });
  for await (const piece of content) {
    begin();
    if (!response.write(piece)) await once(response, "drain", { signal });
  }
  begin();
  response.end();
}

async function sendLines(response: ServerResponse, items: AsyncIterable<unknown>, signal: AbortSignal): Promise<void> {
  response
    .writeHead(200, { ...HEADERS, "content-type": "application/x-ndjson", "x-accel-buffering": "no" })
    .flushHeaders();
  const keepAlive = setInterval(() => response.write("\n"), KEEP_ALIVE_MS);
  try {
    for await (const item of items) {
      if (!response.write(`${JSON.stringify(item)}\n`)) await once(response, "drain", { signal });
    }
  } catch (error) {
    response.write(`${JSON.stringify({ error: toProblem(error) })}\n`);
    throw error;
  } finally {
    clearInterval(keepAlive);
    response.end();
  }
}

export async function sendAnswer(
  route: Route,
  response: ServerResponse,
  answer: unknown,
  signal: AbortSignal,
): Promise<void> {
  if (!route.response) return void response.writeHead(204, HEADERS).end();
  if (!("stream" in route.response)) {
    const status = route.status ?? 200;
    if (!hasLongText(answer)) return sendText(response, status, "application/json", JSON.stringify(answer));
    response.writeHead(status, { ...HEADERS, "content-type": "application/json" });
    return sendBytes(response, "application/json", jsonInSlices(answer), signal);
  }
  if (route.response.stream === "lines") return sendLines(response, answer as AsyncIterable<unknown>, signal);
  return sendBytes(response, route.response.mediaType, answer as ByteStream, signal);
}
