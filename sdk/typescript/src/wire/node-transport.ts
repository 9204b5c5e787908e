import type { Agent, ClientRequest, IncomingMessage, RequestOptions } from "node:http";
import { ConnectionError } from "../errors.ts";
import type { ByteStream } from "../types/values.ts";
import type { Transport, TransportRequest, TransportResponse } from "./transport.ts";

const CONNECT_TIMEOUT_MS = 5000;
/** TCP probes notice a peer that vanished while a quiet command runs. */
const PROBE_AFTER_MS = 15_000;

type Http = Pick<typeof import("node:http"), "Agent" | "request">;

export type Address = { url: string } | { socketPath: string };

/** HTTP/1.1 with keep-alive, over TCP, TLS or a Unix socket. Unlike `fetch`, it lets an answer take hours. */
export function nodeTransport(address: Address): Transport {
  const url = "url" in address ? new URL(address.url) : undefined;
  const secure = url?.protocol === "https:";
  const prefix = url?.pathname.replace(/\/$/, "") ?? "";
  const target: RequestOptions = url
    ? { hostname: url.hostname.replace(/^\[|\]$/g, ""), port: url.port || undefined }
    : { socketPath: "socketPath" in address ? address.socketPath : undefined };
  let agent: Agent | undefined;

  return {
    async send(request) {
      const http = await loadHttp(secure);
      request.signal?.throwIfAborted();
      agent ??= new http.Agent({ keepAlive: true, keepAliveMsecs: PROBE_AFTER_MS });
      const outgoing = http.request({
        ...target,
        method: request.method,
        path: prefix + request.path,
        // Told to close, a server that refuses an upload resets the connection, and its answer can be lost.
        headers: { connection: "keep-alive", ...request.headers },
        // A kept connection may turn out to be dead, and a stream cannot always be read twice.
        agent: isStream(request.body) || request.headers.upgrade ? false : agent,
      });
      return exchange(outgoing, request, { address, secure });
    },
    close: () => agent?.destroy(),
  };
}

async function loadHttp(secure: boolean): Promise<Http> {
  if (secure) return import("node:https");
  // Importing node:http as a module also loads all of undici, for its WebSocket export.
  return process.getBuiltinModule?.("node:http") ?? import("node:http");
}

function isStream(body: TransportRequest["body"]): body is ByteStream {
  return body !== undefined && !(body instanceof Uint8Array);
}

function exchange(outgoing: ClientRequest, request: TransportRequest, peer: { address: Address; secure: boolean }) {
  const { body, signal } = request;
  let connected = false;
  let ownFailure: { error: unknown } | undefined;

  return new Promise<TransportResponse>((resolve, reject) => {
    const explain = (cause: unknown) =>
      ownFailure ? ownFailure.error : connectionError(cause, peer.address, connected);
    const timer = setTimeout(() => fail(new Error("timed out")), CONNECT_TIMEOUT_MS);
    const onAbort = () => abandon(signal?.reason);

    function release() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    }
    function fail(cause: unknown) {
      release();
      reject(explain(cause));
      outgoing.destroy();
    }
    function abandon(error: unknown) {
      ownFailure ??= { error };
      fail(error);
    }
    function onConnected() {
      connected = true;
      clearTimeout(timer);
      if (isStream(body)) pump(body, outgoing).catch(abandon);
    }
    async function* read(incoming: IncomingMessage): ByteStream {
      try {
        yield* incoming;
        if (!incoming.complete || ownFailure) throw new Error("the answer was cut short");
      } catch (cause) {
        throw explain(cause);
      } finally {
        release();
        // The server may answer, with an error, while the upload is still going.
        if (!incoming.complete || !outgoing.writableEnded) outgoing.destroy();
      }
    }

    signal?.addEventListener("abort", onAbort);
    outgoing.on("error", fail);
    outgoing.on("socket", (socket) => {
      socket.setKeepAlive(true, PROBE_AFTER_MS);
      if (outgoing.reusedSocket) onConnected();
      else socket.once(peer.secure ? "secureConnect" : "connect", onConnected);
    });
    outgoing.on("response", (incoming) => {
      resolve({
        status: incoming.statusCode ?? 0,
        header: (name) => incoming.headers[name]?.toString(),
        body: read(incoming),
      });
    });
    outgoing.on("upgrade", (incoming, socket, head) => {
      release();
      socket.allowHalfOpen = true;
      socket.setNoDelay().unshift(head);
      resolve({ status: 101, header: (name) => incoming.headers[name]?.toString(), body: socket, socket });
    });
    if (isStream(body)) outgoing.flushHeaders();
    else outgoing.end(body);
  });
}

async function pump(body: ByteStream, outgoing: ClientRequest): Promise<void> {
  let wake = () => {};
  outgoing.on("drain", () => wake()).on("close", () => wake());
  for await (const chunk of body) {
    if (outgoing.destroyed) return;
    if (!outgoing.write(chunk)) await new Promise<void>((resolve) => (wake = resolve));
  }
  if (!outgoing.destroyed) outgoing.end();
}

const CAUSES: Record<string, string> = {
  ECONNREFUSED: "nothing is listening there",
  ENOENT: "there is no such socket",
  ENOTFOUND: "there is no such host",
  EACCES: "permission denied",
  ECONNRESET: "the connection was closed",
  EPIPE: "the connection was closed",
};

function connectionError(cause: unknown, address: Address, connected: boolean): ConnectionError {
  const where = "url" in address ? address.url : address.socketPath;
  const { code = "", message } = cause as NodeJS.ErrnoException;
  const why = CAUSES[code] ?? (message.trim() || code);
  const failure = (text: string, hint: string, permanent = false) =>
    new ConnectionError(`${text} at ${where}: ${why}`, { hint, connected, permanent, cause });

  if (code.startsWith("HPE_") || code === "EPROTO" || code.startsWith("ERR_SSL")) {
    return failure("cannot talk to the server", "check the port, and whether the URL should be http or https", true);
  }
  if (/CERT|SIGNATURE/.test(code)) {
    return failure("cannot trust the server", "name its CA's certificate in NODE_EXTRA_CA_CERTS", true);
  }
  if (code === "EACCES") return failure("cannot reach Berth", "the socket is root's: use sudo, or `berth login`", true);
  if (connected) return failure("lost the connection to Berth", "check the server with `sudo berth doctor`");
  return failure(
    "cannot reach Berth",
    "start it with `sudo berth serve` (the first time, `sudo ./berth quickstart`), or set BERTH_URL to where it runs",
  );
}
