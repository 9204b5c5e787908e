// The DevTools protocol, on Chromium's pipe. A debugging port would be open to every preview, forward and web page.
import { EventEmitter } from "node:events";
import type { Readable, Writable } from "node:stream";
import { delimited } from "../../lib/delimited.ts";

export interface Message {
  id?: number;
  method?: string;
  sessionId?: string | undefined;
  params?: unknown;
  result?: unknown;
  error?: { message: string };
}

/** Calls to the browser, a tab or a frame. */
export type Send = <Result = unknown>(method: string, params?: object) => Promise<Result>;

export interface Devtools {
  to(sessionId?: string): Send;
  /** For another client's message. */
  write(message: Message): void;
  /** Every event, and every answer to another client. */
  events: EventEmitter<{ message: [Message]; close: [] }>;
}

export const MESSAGE_BYTES = 256 * 1024 * 1024;

export function devtoolsOn(input: Writable, output: Readable): Devtools {
  const events: Devtools["events"] = new EventEmitter();
  events.setMaxListeners(0);
  const pending = new Map<number, { sessionId: string | undefined; settle(answer: Message): void }>();
  // Negative, and so apart from other clients'.
  let lastId = -1;
  let closed = false;

  function fail(message: string, sessionId?: string): void {
    for (const call of pending.values())
      if (sessionId === undefined || call.sessionId === sessionId) call.settle({ error: { message } });
  }

  const messages = delimited(0, MESSAGE_BYTES);
  output.on("data", (piece: Buffer) => {
    for (const text of messages(piece)) {
      const message = JSON.parse(String(text)) as Message;
      if (message.method === "Target.detachedFromTarget")
        fail("the tab or frame has closed", (message.params as { sessionId: string }).sessionId);
      const call = pending.get(message.id ?? 0);
      if (call) call.settle(message);
      else events.emit("message", message);
    }
  });
  output.once("close", () => {
    closed = true;
    fail("the browser has closed");
    events.emit("close");
  });
  // `close` follows.
  input.on("error", () => undefined);

  const write = (message: Message): void => void input.write(`${JSON.stringify(message)}\0`);
  return {
    events,
    write,
    to: (sessionId) => (method, params) =>
      new Promise((resolve, reject) => {
        if (closed) return reject(new Error("the browser has closed"));
        const id = --lastId;
        function settle({ error, result }: Message): void {
          pending.delete(id);
          if (error) reject(new Error(error.message));
          else resolve(result as never);
        }
        pending.set(id, { sessionId, settle });
        write({ id, method, params, sessionId });
      }),
  };
}
