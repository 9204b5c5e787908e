// A server on loopback that answers as a test tells it to, for the faults that a real one will not make on demand.
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  path: string;
  query: Record<string, string>;
  /** How many requests came before this one. */
  turn: number;
  body: () => Promise<Buffer>;
  json: (value: unknown) => void;
  problem: (status: number, code: string, headers?: Record<string, string>) => void;
  /** Resolves once the text has left. */
  send: (text: string | Uint8Array) => Promise<void>;
  drop: () => void;
}

export async function standIn(answer: (exchange: Exchange) => unknown, options: { socketPath?: string } = {}) {
  const seen: Exchange[] = [];
  const server = createServer((request, response) => {
    const url = new URL(request.url ?? "", "http://stand-in");
    let body: Promise<Buffer> | undefined;
    const exchange: Exchange = {
      request,
      response,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      turn: seen.length,
      body: () => (body ??= request.toArray().then((chunks) => Buffer.concat(chunks))),
      json: (value) => void response.end(JSON.stringify(value)),
      problem: (status, code, headers) =>
        void response.writeHead(status, headers).end(JSON.stringify(problem(status, code))),
      send: (text) => new Promise((resolve) => response.write(text, () => resolve())),
      drop: () => void request.socket.destroy(),
    };
    seen.push(exchange);
    Promise.resolve(answer(exchange)).catch(() => exchange.drop());
  });
  await once(options.socketPath ? server.listen(options.socketPath) : server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  return { url: `http://127.0.0.1:${port}`, seen, stop, restart: () => void server.listen(port, "127.0.0.1") };
}

export function problem(status: number, code: string) {
  return { type: "about:blank", title: code, status, code, detail: `it is ${code}`, hint: "a hint", field: "memory" };
}

export const line = (value: unknown) => `${JSON.stringify(value)}\n`;

export const outputLine = (text: string, cursor: number, stream = "stdout") =>
  line({ type: "output", stream, data: Buffer.from(text).toString("base64"), cursor });

export const RUNNING = { id: "c-1", state: "running", exitCode: null, signal: null, tty: null, reason: null };
export const EXITED = { ...RUNNING, state: "exited", exitCode: 3 };

/** A directory that lasts as long as the test. */
export function scratch(): string {
  const directory = mkdtempSync(join(tmpdir(), "berth-client-"));
  // A shell that was hung up on may still be writing its history here.
  onTestFinished(() => rm(directory, { recursive: true, force: true, maxRetries: 10 }));
  return directory;
}
