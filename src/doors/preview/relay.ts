// The app's answer, on its way to the client.
import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { BerthError } from "../../contract/errors.ts";
import type { Pass } from "../../core/ports/pass.ts";
import { splice } from "../ports/upgraded.ts";
import { eventStreamTraffic, webSocketTraffic } from "./keep-alives.ts";

/** A body on which nothing moves for this long is cut off. */
const SILENCE_MS = 3600_000;

export const isEventStream = (head: IncomingMessage): boolean =>
  /^text\/event-stream/i.test(head.headers["content-type"] ?? "");

/** Each piece goes out as it comes, and the next is read only when the client has room for it. */
export async function relayBody(options: {
  head: IncomingMessage;
  headers: OutgoingHttpHeaders;
  response: ServerResponse;
  pass: Pass;
  signal: AbortSignal;
}): Promise<void> {
  const { head, headers, response, pass, signal } = options;
  const status = head.statusCode ?? 0;
  if (status < 200) {
    throw new BerthError("guest_error", `the program on port ${pass.port} answered with status ${status}`, {
      hint: "a preview carries HTTP and WebSockets; for anything else, use `berth forward`",
    });
  }
  const isTraffic = isEventStream(head) ? eventStreamTraffic : () => true;
  response.writeHead(status, headers).flushHeaders();
  using silence = setTimeout(() => response.destroy(), SILENCE_MS);
  for await (const piece of head as AsyncIterable<Buffer>) {
    silence.refresh();
    if (isTraffic(piece)) pass.heard();
    if (response.write(piece)) continue;
    await once(response, "drain", { signal });
    pass.needed();
  }
  response.end();
}

export function relayWebSocket(options: {
  headers: OutgoingHttpHeaders;
  client: Duplex;
  guest: Duplex;
  pass: Pass;
}): Promise<void> {
  const { headers, client, guest, pass } = options;
  // Node's parser has refused any name or value that could break a line.
  const lines = Object.entries({ ...headers, connection: "Upgrade", upgrade: "websocket" }).flatMap(([name, values]) =>
    [values].flat().map((value) => `${name}: ${value}\r\n`),
  );
  client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  // A WebSocket has no half-close, and a sleeping app would never close its side.
  client.once("end", () => client.end());
  return splice({ client, guest, pass, inward: webSocketTraffic(), outward: webSocketTraffic() });
}
