// Sends one request on an open connection. A request is sent once: only its client knows whether to try again.
import { type Agent, request as http1Request, type IncomingMessage, validateHeaderValue } from "node:http";
import { type ClientHttp2Session, constants } from "node:http2";
import type { Endpoint } from "../../contract/network/decide.ts";
import { LIMITS } from "../limits.ts";
import { proxyCredentials, urlForProxy } from "../proxy.ts";
import { Refusal } from "../refusals.ts";
import {
  copyBody,
  endToEnd,
  type Fields,
  forHttp2,
  http1Body,
  http2Body,
  pairsOf,
  type Request,
  type Response,
  resetStream,
  sendHttp2Body,
  valuesOf,
  without,
} from "./messages.ts";

export type Outgoing = Request & { authority: string };
export type Send = (request: Outgoing, over: AbortSignal) => Promise<Response>;

const SELDOM_HAVE_BODIES = ["GET", "HEAD", "DELETE", "OPTIONS", "TRACE"];
const hasNoBody = (method: string, status: number) => method === "HEAD" || status === 204 || status === 304;

function http1Headers({ method, authority, headers, body, upgrade }: Outgoing, proxy: URL | undefined): Fields {
  const [length] = valuesOf(headers, "content-length");
  const cookies = valuesOf(headers, "cookie");
  const fields: Fields = [["Host", authority], ...Object.entries(proxy ? proxyCredentials(proxy) : {})];
  // HTTP/2 clients send each cookie by itself.
  if (cookies.length > 1) fields.push(...without(headers, "cookie"), ["Cookie", cookies.join("; ")]);
  else fields.push(...headers);
  if (length === undefined && body) fields.push(["Transfer-Encoding", "chunked"]);
  else if (length === undefined && !SELDOM_HAVE_BODIES.includes(method)) fields.push(["Content-Length", "0"]);
  if (upgrade) fields.push(["Connection", "Upgrade"], ["Upgrade", upgrade]);
  return fields;
}

export function sendHttp1(
  request: Outgoing,
  over: AbortSignal,
  via: { agent: Agent; proxy: URL | undefined; endpoint: Endpoint },
): Promise<Response> {
  const { method, target, body } = request;
  return new Promise((resolve, reject) => {
    const outgoing = http1Request({
      agent: via.agent,
      method,
      path: via.proxy ? urlForProxy(via.endpoint, target) : target,
      headers: http1Headers(request, via.proxy).flat(),
      maxHeaderSize: LIMITS.headerBytes,
    });
    const headOf = ({ statusCode = 502, statusMessage, rawHeaders }: IncomingMessage) => ({
      status: statusCode,
      statusText: statusMessage,
      headers: endToEnd(pairsOf(rawHeaders)),
    });
    let incoming: IncomingMessage | undefined;
    over.addEventListener("abort", () => {
      if (!incoming?.readableEnded || !outgoing.writableFinished) outgoing.destroy();
    });
    outgoing.on("error", reject).on("close", () => reject(new Error("closed without a response")));
    outgoing.on("response", (response) => {
      incoming = response.on("error", reject);
      const head = headOf(response);
      if (!/^chunked$/i.test(response.headers["transfer-encoding"] ?? "chunked") || head.status < 200) {
        return reject(
          new Refusal(502, "the upstream framed its response in a way that is not supported", "check that server"),
        );
      }
      if (hasNoBody(method, head.status)) response.resume();
      resolve({ ...head, body: hasNoBody(method, head.status) ? undefined : http1Body(response) });
    });
    if (request.upgrade) {
      outgoing.on("upgrade", (response, socket, early) => {
        incoming = response;
        over.addEventListener("abort", () => socket.readableEnded || socket.destroySoon());
        socket.setTimeout(0).unshift(early);
        const head = headOf(response);
        head.headers.push(["Connection", "Upgrade"], ["Upgrade", response.headers.upgrade ?? ""]);
        resolve({ ...head, body: undefined, switched: { socket } });
      });
    }

    // A body that is shorter than was declared would make the upstream read the next request as the rest of it.
    const [declared] = valuesOf(request.headers, "content-length");
    let sent = 0;
    function finish(trailers: Fields): void {
      if (Number(declared ?? sent) !== sent) throw new Error("the body is not of the declared length");
      if (trailers.length > 0) outgoing.addTrailers(trailers);
      outgoing.end();
    }
    if (!body) return finish([]);
    // The upstream may answer before the body begins.
    if (body.stream.readableLength === 0) outgoing.flushHeaders();
    const copying = copyBody(body, outgoing);
    body.stream.on("data", (chunk: Buffer) => (sent += chunk.length));
    copying.then(finish).catch((error: Error) => outgoing.destroy(error));
  });
}

export function sendHttp2(request: Outgoing, over: AbortSignal, session: ClientHttp2Session): Promise<Response> {
  const { method, target, authority, headers, body } = request;
  return new Promise((resolve, reject) => {
    for (const [name, value] of headers) validateHeaderValue(name, value);
    const stream = session.request(
      { ...forHttp2(headers), ":method": method, ":path": target, ":authority": authority },
      { endStream: !body, waitForTrailers: body !== undefined },
    );
    const responseBody = http2Body(stream);
    over.addEventListener("abort", () => {
      if (stream.closed) stream.destroy();
      else if (stream.writableFinished) stream.close(constants.NGHTTP2_CANCEL);
      else resetStream(stream);
    });
    stream.on("error", reject).on("close", () => reject(new Error("closed without a response")));
    stream.on("response", (fields, flags, raw: string[]) => {
      const status = fields[":status"] ?? 502;
      // gRPC tells a response that is only trailers by this flag, so it must be kept.
      const isWhole = (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0 || hasNoBody(method, status);
      if (isWhole) stream.resume();
      resolve({ status, headers: endToEnd(pairsOf(raw)), body: isWhole ? undefined : responseBody });
    });
    if (body) sendHttp2Body(body, stream).catch(() => resetStream(stream));
  });
}
