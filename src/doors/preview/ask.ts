// One request to the app, on a connection of its own, so that no answer can ever go to another visitor.
import { type IncomingMessage, type OutgoingHttpHeaders, request as send } from "node:http";
import type { Duplex, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { formatDuration, formatSize, KiB } from "../../contract/units.ts";
import type { Pass } from "../../core/ports/pass.ts";

const HEADER_BYTES = 64 * KiB;
/** From the last byte of the request to the answer's headers. */
const ANSWER_SECONDS = 300;
const RETRY_MS = 250;

export interface Question {
  method: string;
  target: string;
  headers: OutgoingHttpHeaders;
  body: Readable | undefined;
}

export interface Answer {
  head: IncomingMessage;
  /** The connection that it came by. It is closed when `signal` fires. */
  guest: Duplex;
  upgraded: boolean;
}

class HungUpError extends BerthError {
  constructor(port: number) {
    super("guest_error", `the program on port ${port} closed the connection without answering`, {
      hint: "see its log; if it does not speak plain HTTP, reach it with `berth forward`",
    });
  }
}

function explain(port: number, error: NodeJS.ErrnoException): BerthError {
  if (hasCode(error, "deadline_exceeded", "unavailable")) return error;
  const program = `the program on port ${port}`;
  if (error.code === "HPE_HEADER_OVERFLOW") {
    return new BerthError("guest_error", `${program} sent more than ${formatSize(HEADER_BYTES)} of headers`, {
      hint: "have it send fewer or smaller headers and cookies",
    });
  }
  if (!error.code?.startsWith("HPE_")) return new HungUpError(port);
  return new BerthError("guest_error", `${program} did not answer in valid HTTP/1`, {
    hint: "serve plain HTTP on that port, or reach it with `berth forward`",
  });
}

function exchange(guest: Duplex, pass: Pass, { method, target, headers, body }: Question): Promise<Answer> {
  const outgoing = send({ method, path: target, headers, maxHeaderSize: HEADER_BYTES, createConnection: () => guest });
  const tooSlow = `the program on port ${pass.port} did not answer within ${formatDuration(ANSWER_SECONDS)}`;
  const patience = setTimeout(
    () => outgoing.destroy(new BerthError("deadline_exceeded", tooSlow, { hint: "see its log" })),
    ANSWER_SECONDS * 1000,
  );
  let waiting = true;
  if (body) {
    outgoing.flushHeaders();
    body.pipe(outgoing);
    body.on("data", () => {
      if (waiting) patience.refresh();
      pass.needed();
    });
    // The app may answer without reading it all, and the client may not listen until it has sent it all.
    outgoing.once("close", () => body.unpipe(outgoing).resume());
  } else outgoing.end();

  return new Promise<Answer>((resolve, reject) => {
    outgoing.on("response", (head) => resolve({ head, guest, upgraded: false }));
    if (headers.upgrade) {
      outgoing.on("upgrade", (head, _socket, rest) => {
        guest.unshift(rest);
        resolve({ head, guest, upgraded: true });
      });
    }
    outgoing.on("error", (error) => reject(explain(pass.port, error)));
    outgoing.on("close", () => reject(new HungUpError(pass.port)));
  }).finally(() => {
    waiting = false;
    clearTimeout(patience);
  });
}

export async function ask(pass: Pass, question: Question, signal: AbortSignal): Promise<Answer> {
  const repeatable = !question.body && ["GET", "HEAD"].includes(question.method);
  for (;;) {
    const guest = await pass.dial(signal);
    const close = (): void => void guest.destroy();
    // Whoever is reading or writing at the time is told of an error as well.
    guest.on("error", () => undefined).once("close", () => signal.removeEventListener("abort", close));
    signal.addEventListener("abort", close);
    try {
      signal.throwIfAborted();
      return await exchange(guest, pass, question);
    } catch (error) {
      close();
      // Docker's published ports take connections, and drop them, before the container behind them listens.
      const early = error instanceof HungUpError || hasCode(error, "unavailable");
      if (!early || !repeatable || !(await pass.isStartingUp())) throw error;
    }
    await sleep(RETRY_MS, undefined, { signal });
  }
}
