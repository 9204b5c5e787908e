import { performServerHandshake, type ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { closeFollows } from "../faults.ts";
import { LIMITS } from "../limits.ts";
import type { Conversation } from "./conversation.ts";
import { endToEnd, forHttp2, http2Body, pairsOf, resetStream, sendHttp2Body, valuesOf, without } from "./messages.ts";

const WINDOW_BYTES = 256 * 1024;
const SWEEP_MS = 5000;

/** Serves HTTP/2 on one connection. Each stream is a request of its own, with its own `:authority` to check. */
export function serveHttp2(socket: Socket, conversation: Conversation): void {
  const session = performServerHandshake(socket, {
    maxHeaderListPairs: LIMITS.headers,
    maxSessionMemory: 32,
    settings: {
      maxConcurrentStreams: LIMITS.streamsPerConnection,
      maxHeaderListSize: LIMITS.headerBytes,
      initialWindowSize: WINDOW_BYTES,
    },
  });
  session.on("error", closeFollows).setLocalWindowSize(4 * WINDOW_BYTES);
  // HTTP/2 has no half-close.
  socket.once("end", () => socket.destroy());
  // A session that ends waits for its last write, and after a reset Node may never report that write.
  const sweep = setInterval(() => session.destroyed && socket.destroy(), SWEEP_MS);
  socket.once("close", () => clearInterval(sweep));

  async function serve(stream: ServerHttp2Stream, raw: string[]): Promise<void> {
    const over = new AbortController();
    stream.on("error", closeFollows).once("close", () => over.abort("closed"));
    const fields = pairsOf(raw);
    const request = {
      method: valuesOf(fields, ":method")[0] ?? "",
      target: valuesOf(fields, ":path")[0] ?? "",
      authorities: [...valuesOf(fields, ":authority"), ...valuesOf(fields, "host")],
      headers: without(endToEnd(fields), "expect"),
      body: stream.endAfterHeaders ? undefined : http2Body(stream),
    };
    const { status, headers, body, last } = await conversation.answer(request, {
      version: 2,
      over: over.signal,
      closedAt: () => undefined,
      onAllowed: () => valuesOf(fields, "expect").length > 0 && stream.additionalHeaders({ ":status": 100 }),
      cut: () => resetStream(stream),
    });

    const head = { ...forHttp2(without(headers, "te")), ":status": status };
    stream.respond(head, { endStream: !body, waitForTrailers: body !== undefined });
    if (last) session.close();
    if (body) await sendHttp2Body(body, stream);
    // The rest of a body that nobody wants is read and dropped, so that the stream can close.
    stream.unpipe().resume();
  }

  session.on("stream", (stream: ServerHttp2Stream, _fields: unknown, _flags: number, raw: string[]) => {
    serve(stream, raw).catch(() => resetStream(stream));
  });
}
