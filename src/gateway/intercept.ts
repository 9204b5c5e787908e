import { isIP, type Socket } from "node:net";
import { createServer } from "node:tls";
import { type Destination, openConversation } from "./http/conversation.ts";
import { serveHttp1 } from "./http/serve-http1.ts";
import { serveHttp2 } from "./http/serve-http2.ts";
import { LIMITS } from "./limits.ts";
import { cut, type Machine } from "./machine.ts";
import { namesDisagree, Refusal, tooMany } from "./refusals.ts";

/** How long a client that will be refused gets to make its request. */
const REFUSED_WAIT_MS = 5000;

/** Reads a connection as HTTP, inside TLS or not, so that each request is judged by itself. */
export async function intercept(machine: Machine, socket: Socket, destination: Destination): Promise<void> {
  const { host = "", port, tls, plain } = destination;
  if (socket.destroyed) return;
  const conversation = openConversation(machine, destination);
  socket.once("close", conversation.close);
  const serve = (stream: Socket, isHttp2: boolean) =>
    isHttp2 ? serveHttp2(stream, conversation) : serveHttp1(stream, conversation, () => cut(socket));
  if (!tls) return serve(socket, plain === "http2");

  const name = tls.serverName ?? host;
  const outbound = { host, port, alias: name };
  const verdict = name === host || isIP(host) ? machine.judge(outbound) : namesDisagree(name, "the TLS hello", host);
  const minted = machine.outside().certificates.identityOf(name, machine.mayMint);
  if (!minted) {
    machine.refused("tls", outbound, verdict instanceof Refusal ? verdict : tooMany("new TLS names"));
    return cut(socket);
  }
  if (verdict instanceof Refusal) {
    const waiting = setTimeout(() => conversation.hasBegun() || cut(socket), REFUSED_WAIT_MS);
    socket.once("close", () => {
      clearTimeout(waiting);
      // A client that distrusts the certificate, or speaks no HTTP, never makes a request to be refused.
      if (!conversation.hasBegun()) machine.refused("tls", outbound, verdict);
    });
  }

  const identity = await minted;
  if (socket.destroyed) return;
  // Until the handshake is done, a client that closes its side has gone.
  socket.allowHalfOpen = false;
  createServer({ ...identity, ALPNProtocols: ["h2", "http/1.1"], handshakeTimeout: LIMITS.setUpMs })
    .on("tlsClientError", (_error, secured) => secured.destroy())
    .on("secureConnection", (secured) => {
      secured.on("error", () => secured.destroy()).disableRenegotiation();
      secured.allowHalfOpen = true;
      serve(secured, secured.alpnProtocol === "h2");
    })
    .emit("connection", socket);
}
