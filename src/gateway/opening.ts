// Tells from a connection's first bytes what the client speaks.
import type { Socket } from "node:net";
import { type ClientHello, parseClientHello } from "./client-hello.ts";
import { LIMITS } from "./limits.ts";

export type Opening = { kind: "tls"; hello: ClientHello } | { kind: "http1" | "http2" | "ssh" | "other" | "malformed" };

/** "unsure" may be a few letters of HTTP, or all that some other client says before it waits. */
export type Classification = Opening | "incomplete" | "unsure";

const UNSURE_WAIT_MS = 300;
const MAX_PIECES = 4096;

export function classifyOpening(bytes: Buffer): Classification {
  const [first, second] = bytes;
  if (first === undefined) return "incomplete";
  // Any record counts, or an alert in front of the hello would carry it past unread.
  if (first >= 20 && first <= 24 && (second === undefined || second === 3)) {
    if (second === undefined) return "unsure";
    const hello = parseClientHello(bytes);
    if (hello === "incomplete") return hello;
    return hello === "malformed" ? { kind: hello } : { kind: "tls", hello };
  }

  const text = bytes.toString("latin1", 0, LIMITS.headerBytes).trimStart();
  const lineEnd = text.indexOf("\n");
  const isFull = bytes.length >= LIMITS.headerBytes;
  if (text.startsWith("PRI * HTTP/2.0")) return { kind: "http2" };
  if (!/^[\w-]*(\s|$)/.test(text) && !text.startsWith("SSH-")) return { kind: "other" };
  if (lineEnd >= 0) {
    if (/\sHTTP\/\d/i.test(text.slice(0, lineEnd))) return { kind: "http1" };
    return { kind: text.startsWith("SSH-2.0-") ? "ssh" : "other" };
  }
  if (isFull) return { kind: /^[A-Z-]+\s|^$/.test(text) ? "http1" : "other" };
  if (/^[A-Z-]+ +(\/|https?:)/.test(text)) return "incomplete";
  return /^[\t\r -~]*$/.test(text.slice(0, 64)) ? "unsure" : { kind: "other" };
}

/**
 * Reads until the protocol is known, or until `enough` resolves, and puts the bytes back. A socket that has ended
 * takes none back, so those are returned as `unread`.
 */
export function readOpening(socket: Socket, enough: Promise<unknown>): Promise<Opening & { unread?: Buffer }> {
  return new Promise((resolve) => {
    let bytes: Buffer = Buffer.alloc(0);
    let [pieces, settled] = [0, false];
    let state: Classification = "incomplete";
    let unsure: NodeJS.Timeout | undefined;

    function settle(opening: Opening): void {
      if (settled) return;
      settled = true;
      clearTimeout(unsure);
      socket.pause().off("data", onData).off("end", giveUp).off("close", giveUp);
      if (socket.readableEnded) return resolve({ ...opening, unread: bytes });
      if (bytes.length > 0) socket.unshift(bytes);
      resolve(opening);
    }

    function giveUp(): void {
      // Half of a hello or of a request line must never be relayed: the rest would follow unread.
      settle({ kind: state === "incomplete" && bytes.length > 0 ? "malformed" : "other" });
    }

    function onData(chunk: Buffer): void {
      clearTimeout(unsure);
      bytes = bytes.length === 0 ? chunk : Buffer.concat([bytes, chunk]);
      state = ++pieces > MAX_PIECES ? { kind: "malformed" } : classifyOpening(bytes);
      if (state === "unsure") unsure = setTimeout(giveUp, UNSURE_WAIT_MS);
      else if (state !== "incomplete") settle(state);
    }

    socket.on("data", onData).on("end", giveUp).on("close", giveUp);
    void enough.then(giveUp);
  });
}
