import { createServer, type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { closeFollows } from "../faults.ts";
import { LIMITS } from "../limits.ts";
import { relay } from "../relay.ts";
import type { Conversation } from "./conversation.ts";
import { copyBody, endToEnd, http1Body, pairsOf, type Request, type Response, valuesOf, without } from "./messages.ts";

/** A client that has closed its side may be waiting for an answer, or gone. After this much silence it counts as gone. */
const HALF_CLOSED_MS = 30_000;
const MAX_PIPELINED = 64;

const hasBody = ({ headers }: IncomingMessage) =>
  headers["transfer-encoding"] !== undefined || Number(headers["content-length"] ?? 0) > 0;

// After a switch to another version of HTTP or to TLS, requests would pass that no rule has seen.
const maySwitch = (message: IncomingMessage) =>
  message.method === "CONNECT" ||
  (!hasBody(message) && !/(^|,)\s*(h2|http|tls)/i.test(message.headers.upgrade ?? "h2"));

function requestOf(message: IncomingMessage): Request {
  const fields = pairsOf(message.rawHeaders);
  return {
    method: message.method ?? "",
    target: message.url ?? "",
    authorities: valuesOf(fields, "host"),
    headers: without(endToEnd(fields), "expect"),
    body: hasBody(message) ? http1Body(message) : undefined,
  };
}

async function write(response: Response, out: ServerResponse): Promise<void> {
  out.sendDate = false;
  if (response.last) out.shouldKeepAlive = false;
  const { status, statusText, headers, body } = response;
  // Node throws at an announcement of trailers where none can follow.
  const canTrail = body && out.req.httpVersion === "1.1" && valuesOf(headers, "content-length").length === 0;
  out.writeHead(status, statusText, (canTrail ? headers : without(headers, "trailer")).flat());
  if (body) {
    if (body.stream.readableLength === 0) out.flushHeaders();
    const trailers = await copyBody(body, out);
    if (trailers.length > 0) out.addTrailers(trailers);
  }
  out.end();
}

/** Serves HTTP/1.x on one connection. Node's strict parser refuses any request whose length is in doubt. */
export function serveHttp1(socket: Socket, conversation: Conversation, cut: () => void): void {
  const server = createServer({
    maxHeaderSize: LIMITS.headerBytes,
    requireHostHeader: false,
    keepAliveTimeout: 0,
    shouldUpgradeCallback: maySwitch,
  });
  Object.assign(server, { httpAllowHalfOpen: true, maxHeadersCount: 0 });
  const unfinished = new Set<AbortController>();
  let closedAt: number | undefined;
  let previous: Promise<unknown> = Promise.resolve();

  async function serve(
    message: IncomingMessage,
    out: ServerResponse,
    over: AbortSignal,
    upgrade?: string,
  ): Promise<void> {
    if (message.rawHeaders.length > 2 * LIMITS.headers)
      return write({ status: 431, headers: [], body: undefined, last: true }, out);
    if (!/^chunked$/i.test(message.headers["transfer-encoding"] ?? "chunked")) {
      return write({ status: 400, headers: [], body: undefined, last: true }, out);
    }
    const onAllowed = () => /100-continue/i.test(message.headers.expect ?? "") && out.writeContinue();
    const response = await conversation.answer(
      { ...requestOf(message), upgrade },
      { version: 1, over, onAllowed, cut, closedAt: () => closedAt },
    );
    if (!response.switched) return write(response, out);
    const lines = response.headers.map(([name, value]) => `${name}: ${value}\r\n`);
    out.detachSocket(socket);
    socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
    relay(socket, response.switched.socket, response.switched.filter);
  }

  /** Pipelined requests go upstream one after another, as their sender expects. */
  function enqueue(message: IncomingMessage, begin: (over: AbortSignal) => [ServerResponse, Promise<void>]): void {
    if (unfinished.size >= MAX_PIPELINED) return cut();
    const over = new AbortController();
    const ended = new Promise((resolve) => over.signal.addEventListener("abort", resolve));
    unfinished.add(over);
    message.on("error", closeFollows);
    previous = previous
      .then(() => {
        if (over.signal.aborted) return undefined;
        const [out, serving] = begin(over.signal);
        out.once("finish", () => {
          unfinished.delete(over);
          over.abort("answered");
          // What is left of a body that nobody wanted stands between this request and the next.
          message.unpipe().resume();
        });
        return serving.then(() => ended);
      })
      .catch(cut);
  }

  const onRequest = (message: IncomingMessage, out: ServerResponse) =>
    enqueue(message, (over) => [out, serve(message, out, over)]);

  function onSwitch(message: IncomingMessage, _socket: unknown, early: Buffer): void {
    socket.unshift(early);
    enqueue(message, (over) => {
      const out = Object.assign(new ServerResponse(message), { shouldKeepAlive: false });
      // Node's server has let go of the socket, so a response that is not a 101 needs these by hand.
      out.once("finish", () => socket.destroySoon()).assignSocket(socket);
      socket.on("drain", () => out.emit("drain"));
      return [out, serve(message, out, over, message.headers.upgrade)];
    });
  }

  server.on("request", onRequest).on("checkContinue", onRequest).on("upgrade", onSwitch).on("connect", onSwitch);
  socket.once("end", () => {
    closedAt = performance.now();
    socket.setTimeout(HALF_CLOSED_MS, cut);
  });
  socket.once("close", () => unfinished.forEach((over) => over.abort("closed")));
  server.emit("connection", socket);
  socket.resume();
}
