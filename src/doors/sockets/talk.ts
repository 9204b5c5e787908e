// An open WebSocket: back-pressure, signs of life, the end of its caller's rights, and a close that says why.
import { on } from "node:events";
import type { WebSocket } from "ws";
import { BerthError } from "../../contract/errors.ts";
import { toProblem } from "../../contract/problem.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import type { Conversation, Peer } from "../../core/sockets/conversation.ts";
import { requireStanding } from "../../core/sockets/tickets.ts";
import { repeat } from "../../lib/waiting.ts";

const STANDING_MS = 1000;
const PING_MS = 5000;
const SILENCE_MS = 120_000;
/** The connection broke, with no close frame. */
const BROKEN = 1006;
const REASON_BYTES = 123;

function closeWith(socket: WebSocket, error: unknown): void {
  const { status, detail } = toProblem(error);
  const { read } = new TextEncoder().encodeInto(detail, new Uint8Array(REASON_BYTES));
  socket.close(4000 + status, detail.slice(0, read));
}

export async function talk(core: Core, caller: Caller, socket: WebSocket, conversation: Conversation): Promise<void> {
  let heardAt = Date.now();
  let left = false;
  let cutOff = false;
  socket.on("pong", () => (heardAt = Date.now()));
  // `close` follows.
  socket.on("error", () => undefined);
  socket.once("close", (code) => {
    left ||= code !== BROKEN;
    conversation[Symbol.dispose]();
  });

  const arriving = on(socket, "message", { close: ["close", "error"], highWaterMark: 4, lowWaterMark: 1 });
  const peer: Peer = {
    messages: (async function* messages() {
      try {
        for await (const [message] of arriving) if (!cutOff) yield message as Buffer;
      } catch (cause) {
        throw new BerthError("invalid_argument", "a WebSocket frame is malformed or too large", { hint: "", cause });
      }
    })(),
    send: (message, as) => new Promise((resolve) => socket.send(message, { binary: as === "bytes" }, () => resolve())),
    heardAt: () => heardAt,
    hasLeft: () => left,
  };

  // The conversation ends here and now, and not when the client agrees to close.
  function end(error: unknown): void {
    left ||= error instanceof BerthError && error.code === "unauthenticated";
    cutOff = true;
    closeWith(socket, error);
    conversation[Symbol.dispose]();
  }
  using _standing = repeat(STANDING_MS, () => requireStanding(core, caller), end);
  using _pings = repeat(
    PING_MS,
    async () => (Date.now() - heardAt > SILENCE_MS ? socket.terminate() : socket.ping()),
    end,
  );
  try {
    await conversation.talk(peer);
    socket.close(1000);
  } catch (err) {
    if (cutOff || socket.readyState !== socket.OPEN) return;
    if (!(err instanceof BerthError)) core.log.error({ err }, "a WebSocket failed");
    end(err);
  }
}
