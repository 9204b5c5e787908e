// What Node leaves to whoever takes a request that asks for an upgrade: the answer, and the bytes that follow it.
import { type IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { BerthError } from "../../contract/errors.ts";
import type { Pass } from "../../core/ports/pass.ts";
import { sendProblem } from "../http/response.ts";

/** True if it took the request. */
export type UpgradeHandler = (request: IncomingMessage, socket: Duplex, head: Buffer) => boolean;

/** Given each piece of one direction in turn, tells whether it holds more than a keep-alive. */
export type IsTraffic = (piece: Buffer) => boolean;

/** After the machine's side has gone, how long the client has to take what is left. */
const LINGER_MS = 30_000;

/** An ordinary answer, for an upgrade that does not happen. The connection closes after it. */
export function responseOn(request: IncomingMessage, socket: Duplex): ServerResponse {
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket as Socket);
  socket.on("drain", () => response.emit("drain"));
  // A client that breaks off is no fault of the server's, and `close` follows.
  socket.on("error", () => undefined);
  return response.once("finish", () => socket.end(() => socket.destroy()));
}

export function switchProtocols(socket: Duplex, protocol: string): void {
  socket.write(`HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${protocol}\r\n\r\n`);
}

/** The last in line. */
export const refuseUpgrade: UpgradeHandler = (request, socket) => {
  const hint = "send it without an Upgrade header; /v1/openapi.json lists the routes";
  sendProblem(
    responseOn(request, socket),
    new BerthError("not_found", "there is nothing to upgrade to here", { hint }),
  );
  return true;
};

/** Fires when the client leaves or its access ends. */
export function untilOver(client: Duplex | ServerResponse, pass: Pass): AbortSignal {
  const over = new AbortController();
  const left = (): void => over.abort(new Error("the client closed the connection"));
  if (client.destroyed) left();
  client.once("close", left);
  pass.withdrawn.addEventListener("abort", () => over.abort(pass.withdrawn.reason));
  return over.signal;
}

/** Carries bytes both ways, with half-close and back-pressure. Resolves once the client's side has closed. */
export function splice(options: {
  client: Duplex;
  guest: Duplex;
  pass: Pass;
  inward?: IsTraffic;
  outward?: IsTraffic;
}): Promise<void> {
  const { client, guest, pass, inward = () => true, outward = () => true } = options;
  const cut = (): void => void client.destroy();
  client.allowHalfOpen = true;
  client.pipe(guest).pipe(client);
  client.on("data", (piece: Buffer) => inward(piece) && pass.needed());
  guest.on("data", (piece: Buffer) => outward(piece) && pass.heard());
  // The machine may have gone to sleep while a slow reader held it back.
  client.on("drain", () => pass.needed());
  guest.on("error", () => {
    // A program may answer and hang up before it has read everything. Its answer still goes out.
    if (!guest.readableEnded) return cut();
    client.resume();
    setTimeout(cut, LINGER_MS).unref();
  });
  pass.withdrawn.addEventListener("abort", cut);
  if (pass.withdrawn.aborted || guest.destroyed) cut();

  return new Promise((resolve) => {
    function finish(): void {
      // After a clean end both ways, the last of the client's bytes may still be on their way in.
      const draining = client.readableEnded && client.writableFinished && !guest.destroyed;
      if (!draining) return resolve(void guest.destroy());
      const patience = setTimeout(() => guest.destroy(), LINGER_MS).unref();
      guest.once("close", () => resolve(clearTimeout(patience)));
    }
    if (client.closed) finish();
    else client.once("close", finish);
  });
}
